package server_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/pop"
)

func TestGRPCStaleOrForgedReceiptChangesNothing(t *testing.T) {
	run(t, func(r *rig) {
		c := r.rpc().subscribed("orders")
		c.send(letter("x"))
		stale := handleOf(c.receive(receiving("orders"))[0])
		c.call("ChangeInvisibleDuration", changing(stale, 0), new(pb.ChangeInvisibleDurationResponse))
		again := c.receive(receiving("orders"))[0]
		equal(r, "attempt", again.SystemProperties.GetDeliveryAttempt(), 2)
		guessed, err := pop.ParseReceipt(handleOf(again))
		c.must(err)
		guessed.Seal++

		for _, handle := range []string{stale, guessed.String(), "0 0 0 0 0 broker-a 0 0", ""} {
			c.is(c.status("AckMessage", acking(handle)), pb.Code_INVALID_RECEIPT_HANDLE, "invalid receipt: ")
			var reply pb.ChangeInvisibleDurationResponse
			c.must(c.channel.Invoke(c.within(time.Minute), pb.Path("ChangeInvisibleDuration"), changing(handle, 0), &reply))
			c.is(reply.Status, pb.Code_INVALID_RECEIPT_HANDLE, "invalid receipt: ")
			equal(r, "the handle that the client keeps", reply.ReceiptHandle, handle)
		}
		c.is(c.status("ForwardMessageToDeadLetterQueue", forwarding(stale)), pb.Code_OK, "nothing was changed")
		c.is(c.status("ForwardMessageToDeadLetterQueue", forwarding("forged")), pb.Code_INVALID_RECEIPT_HANDLE, "forged")
		c.is(c.status("ChangeInvisibleDuration", changing(handleOf(again), 13*time.Hour)), pb.Code_ILLEGAL_INVISIBLE_TIME, "12h")
		equal(r, "visible", len(c.drain("orders"))+len(c.drain("%DLQ%billing")), 0)

		var reply pb.AckMessageResponse
		c.must(c.channel.Invoke(c.within(time.Minute), pb.Path("AckMessage"), acking(stale, handleOf(again)), &reply))
		c.is(reply.Status, pb.Code_MULTIPLE_RESULTS, "")
		c.is(reply.Entries[0].Status, pb.Code_INVALID_RECEIPT_HANDLE, "")
		c.is(reply.Entries[1].Status, pb.Code_OK, "")
	})
}

func TestGRPCDeadLetterNamesItsFirstTopic(t *testing.T) {
	run(t, func(r *rig) {
		c := r.rpc().with("x-mq-namespace", "shop").subscribed("orders").subscribed("%DLQ%billing")
		c.send(letter("x"))
		c.is(c.status("ForwardMessageToDeadLetterQueue", forwarding(handleOf(c.receive(receiving("orders"))[0]))), pb.Code_OK, "OK")
		origin := c.receive(receiving("%DLQ%billing"))[0].SystemProperties.DeadLetterQueue
		equal(r, "origin", origin.GetTopic()+" "+origin.GetMessageId(), "orders ID-x")
	})
}

func TestGRPCFilterSelectsOrIsRefusedWithItsCause(t *testing.T) {
	run(t, func(r *rig) {
		c, request := r.rpc(), receiving("orders")
		request.FilterExpression = &pb.FilterExpression{Type: pb.FilterType_SQL, Expression: "total >"}
		c.is(c.status("ReceiveMessage", request), pb.Code_ILLEGAL_FILTER_EXPRESSION, "invalid filter")

		settings := subscribing("orders", pb.ClientType_PUSH_CONSUMER)
		settings.GetSettings().GetSubscription().Subscriptions[0].Expression = request.FilterExpression
		stream := c.open("Telemetry", settings, time.Minute)
		c.is(c.next(stream).Status, pb.Code_ILLEGAL_FILTER_EXPRESSION, "invalid filter")
		equal(r, "the stream's end", status.Code(stream.RecvMsg(new(pb.TelemetryCommand))), codes.InvalidArgument)
		_, answer := r.rpc().with("x-mq-language", "PYTHON").settle(settings)
		equal(r, "Python, which would hang, may start", answer.GetSubscription().GetReceiveBatchSize(), 32)

		request.FilterExpression.Expression = "total > 100"
		c.receive(request)
		for _, total := range []string{"5", "500"} {
			m := letter(total)
			m.Messages[0].UserProperties = map[string]string{"total": total}
			c.send(m)
		}
		equal(r, "selected", sortedBodies(c.receive(request)), "500")
	})
}

func TestGRPCPollEndsBeforeItsDeadlineOrWithAMessage(t *testing.T) {
	run(t, func(r *rig) {
		c, request := r.rpc().subscribed("orders"), receiving("orders")
		request.LongPollingTimeout = nil
		began := time.Now()
		outcome, _ := c.collect(c.open("ReceiveMessage", request, 8*time.Second))
		c.is(outcome, pb.Code_MESSAGE_NOT_FOUND, "")
		equal(r, "waited", time.Since(began), 7*time.Second)

		poll := c.open("ReceiveMessage", request, time.Minute)
		synctest.Wait()
		c.send(letter("x"))
		_, got := c.collect(poll)
		equal(r, "woken by", sortedBodies(got), "x")

		poll = c.open("ReceiveMessage", request, time.Minute)
		synctest.Wait()
		r.Stop()
		outcome, _ = c.collect(poll)
		c.is(outcome, pb.Code_HA_NOT_AVAILABLE, "")
	})
}

func TestGRPCPushConsumerKeepsItsMessageUntilItLeaves(t *testing.T) {
	run(t, func(r *rig) {
		push, other, request := r.rpc(), r.rpc(), receiving("orders")
		push.settle(subscribing("orders", pb.ClientType_PUSH_CONSUMER))
		other.send(letter("x"))
		request.AutoRenew, request.InvisibleDuration = true, nil
		equal(r, "received", len(push.receive(request)), 1)
		for range 15 {
			time.Sleep(10 * time.Second)
			push.call("Heartbeat", &pb.HeartbeatRequest{Group: resource("billing"), ClientType: pb.ClientType_PUSH_CONSUMER}, new(pb.HeartbeatResponse))
		}
		equal(r, "visible", len(other.drain("orders")), 0)
		push.call("NotifyClientTermination", &pb.NotifyClientTerminationRequest{Group: resource("billing")}, new(pb.NotifyClientTerminationResponse))
		time.Sleep(2 * time.Second)
		equal(r, "freed", sortedBodies(other.drain("orders")), "x")
	})
}

func TestGRPCSettingsSuitEachClient(t *testing.T) {
	run(t, func(r *rig) {
		_, producer := r.rpc().settle(publishing())
		equal(r, "body limit", producer.GetPublishing().MaxBodySize, broker.MaxBodySize)
		equal(r, "a producer's first pause", producer.BackoffPolicy.GetExponentialBackoff().Initial.AsDuration(), 10*time.Millisecond)

		push := subscribing("orders", pb.ClientType_PUSH_CONSUMER)
		_, java := r.rpc().settle(push)
		equal(r, "attempts", java.BackoffPolicy.MaxAttempts, 17)
		equal(r, "first retry", java.BackoffPolicy.GetCustomizedBackoff().Next[0].AsDuration(), time.Second)
		for version, seconds := range map[string]int64{"1.0.8": 1000, "1.1.0": 1} {
			c := r.rpc().with("x-mq-language", "HTTP", "x-mq-client-version", version)
			stream, node := c.settle(push)
			equal(r, "first retry of Node.js "+version, node.BackoffPolicy.GetExponentialBackoff().Initial.Seconds, seconds)
			equal(r, "heard again", c.next(stream).GetSettings() != nil, true)
		}
	})
}

func TestGRPCCallsThatAreNotServedSaySo(t *testing.T) {
	run(t, func(r *rig) {
		c := r.rpc()
		for _, method := range []string{"PullMessage", "UpdateOffset", "GetOffset", "QueryOffset", "SyncLiteSubscription"} {
			c.is(c.status(method, new(pb.HeartbeatRequest)), pb.Code_UNSUPPORTED, method)
		}
		c.is(c.status("Telemetry", subscribing("orders", pb.ClientType_LITE_PUSH_CONSUMER)), pb.Code_UNSUPPORTED, "LITE_PUSH_CONSUMER")
		err := c.channel.Invoke(c.within(time.Minute), "/apache.rocketmq.v2.Admin/ChangeLogLevel", new(pb.HeartbeatRequest), new(pb.HeartbeatResponse))
		equal(r, "another service", status.Code(err), codes.Unimplemented)
	})
}

func TestGRPCConnectionCarriesALimitedNumberOfClients(t *testing.T) {
	run(t, func(r *rig) {
		c, beat := r.rpc(), new(pb.HeartbeatRequest)
		c.is(c.with("x-mq-client-id", "").status("Heartbeat", beat), pb.Code_CLIENT_ID_REQUIRED, "x-mq-client-id")
		for i := range 1024 {
			c.with("x-mq-client-id", fmt.Sprint(i)).call("Heartbeat", beat, new(pb.HeartbeatResponse))
		}
		c.is(c.status("Heartbeat", beat), pb.Code_TOO_MANY_REQUESTS, "1024")
		time.Sleep(121 * time.Second)
		c.is(c.status("Heartbeat", beat), pb.Code_OK, "")
	})
}
