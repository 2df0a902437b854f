package server_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha1"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/server"
)

func inGroup(name string) func(*pb.SystemProperties) {
	return func(s *pb.SystemProperties) { s.MessageGroup, s.MessageType = &name, pb.MessageType_FIFO }
}

func dueIn(delay time.Duration) func(*pb.SystemProperties) {
	return func(s *pb.SystemProperties) {
		s.DeliveryTimestamp, s.MessageType = timestamppb.New(time.Now().Add(delay)), pb.MessageType_DELAY
	}
}

func asHalf(s *pb.SystemProperties) { s.MessageType = pb.MessageType_TRANSACTION }

func ending(sent *pb.SendResultEntry, resolution pb.TransactionResolution) *pb.EndTransactionRequest {
	return &pb.EndTransactionRequest{Topic: resource("orders"), MessageId: sent.MessageId, TransactionId: sent.TransactionId, Resolution: resolution}
}

func recalling(sent *pb.SendResultEntry) *pb.RecallMessageRequest {
	return &pb.RecallMessageRequest{Topic: resource("orders"), RecallHandle: sent.RecallHandle}
}

func sortedBodies(messages []*pb.Message) string {
	var all []string
	for _, m := range messages {
		all = append(all, string(m.Body))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

// classicClient runs use with our own Remoting client.
func (r *rig) classicClient(use func(*client.Client), options ...client.Option) {
	r.Helper()
	c, err := client.New(r.Server.Addresses().NameServer.String(), append(options, client.WithDialer(r.Dial))...)
	if err != nil {
		r.Fatal(err)
	}
	defer c.Close()
	use(c)
}

func TestGRPCProducerThatEndsItsTransactionIsNoOperator(t *testing.T) {
	run(t, func(r *rig) {
		c := r.rpc()
		for _, resolution := range []pb.TransactionResolution{pb.TransactionResolution_COMMIT, pb.TransactionResolution_ROLLBACK} {
			half := c.send(letter(resolution.String(), asHalf))
			c.call("EndTransaction", ending(half, resolution), new(pb.EndTransactionResponse))
			steps := r.journey(half.MessageId).Messages[0].Steps
			equal(r, "steps after "+resolution.String(), len(steps), 3)
			equal(r, "who is named for "+resolution.String(), steps[2].Who, "")
		}
	})
}

func TestGRPCTopicTakesEveryTypeOfMessage(t *testing.T) {
	run(t, func(r *rig) {
		c := r.rpc().subscribed("orders")
		c.send(letter("normal"))
		c.send(letter("fifo", inGroup("order-1")))
		c.send(letter("timed", dueIn(10*time.Second)))
		half, recalled := c.send(letter("half", asHalf)), c.send(letter("recalled", dueIn(10*time.Second)))
		equal(r, "at once", sortedBodies(c.drain("orders")), "fifo normal")

		c.call("EndTransaction", ending(half, pb.TransactionResolution_COMMIT), new(pb.EndTransactionResponse))
		c.call("RecallMessage", recalling(recalled), new(pb.RecallMessageResponse))
		c.is(c.status("RecallMessage", recalling(recalled)), pb.Code_PRECONDITION_FAILED, "recalled already")
		c.is(c.status("RecallMessage", recalling(half)), pb.Code_BAD_REQUEST, "recall handle")
		time.Sleep(11 * time.Second)
		types := map[string]pb.MessageType{}
		for _, m := range c.drain("orders") {
			types[string(m.Body)] = m.SystemProperties.MessageType
		}
		equal(r, "later", fmt.Sprint(types), "map[half:TRANSACTION timed:DELAY]")
	})
}

func TestGRPCMessageReachesClassicConsumersIntact(t *testing.T) {
	run(t, func(r *rig) {
		body := strings.Repeat("große Bestellung ", 1000)
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		fmt.Fprint(packer, body)
		packer.Close()
		request := letter("x", inGroup("order-7"), func(s *pb.SystemProperties) {
			s.Tag, s.Keys, s.BodyEncoding, s.BornHost = new("paid"), []string{"k1", "k2"}, pb.Encoding_GZIP, "shop-1"
		})
		properties := map[string]string{"région": "été", "lines": "a\nb"}
		request.Messages[0].Body, request.Messages[0].UserProperties = packed.Bytes(), properties
		request.Messages[0].Topic.ResourceNamespace = "shop"
		c := r.rpc()
		c.send(request)

		r.classicClient(func(classic *client.Client) {
			reader, err := classic.NewReader(r.Context(), client.ReaderConfig{Subscriptions: []client.Subscription{{Topic: "orders", Tags: "paid"}}, Start: client.FromStart()})
			c.must(err)
			defer reader.Close()
			got, err := reader.Read(c.within(time.Minute))
			c.must(err)
			equal(r, "labels", fmt.Sprint(got.ID, got.Keys, got.OrderingKey), "ID-x[k1 k2]order-7")
			equal(r, "body", string(got.Body), body)
			equal(r, "properties", fmt.Sprint(got.Properties()), fmt.Sprint(properties))

			twin, err := classic.Send(r.Context(), client.Message{Topic: "orders", Body: []byte("y"), OrderingKey: "order-7"})
			c.must(err)
			equal(r, "the queue of its message group", twin.Queue, got.Queue)
		}, client.WithNamespace("shop"), client.WithOrderedSelector(client.HashString))
	})
}

func TestClassicMessageReachesGRPCConsumersIntact(t *testing.T) {
	run(t, func(r *rig) {
		c := r.rpc().with("x-mq-namespace", "shop").subscribed("orders")
		sent := client.Message{Topic: "orders", Body: bytes.Repeat([]byte("abc\x00\xff"), 2000), Tag: "paid", Keys: []string{"k1", "k2"}, Properties: map[string]string{"région": "été"}}
		for _, compression := range []client.Compression{client.NoCompression, client.Zlib, client.LZ4, client.Zstd} {
			r.classicClient(func(classic *client.Client) {
				receipt, err := classic.Send(r.Context(), sent)
				c.must(err)
				got := c.receive(receiving("orders"))[0]
				system := got.SystemProperties
				equal(r, "labels", fmt.Sprint(got.Topic.Name, system.MessageId, system.GetTag(), system.Keys), fmt.Sprint("orders", receipt.ID, "paid", sent.Keys))
				equal(r, "body", bytes.Equal(got.Body, sent.Body) && system.BodyEncoding == pb.Encoding_IDENTITY, true)
				equal(r, "properties", maps.Equal(got.UserProperties, sent.Properties), true)
				equal(r, "digest", system.BodyDigest.Checksum, fmt.Sprintf("%X", sha1.Sum(sent.Body)))
			}, client.WithNamespace("shop"), client.WithCompression(compression, 1))
		}
	})
}

func TestGRPCSendIsRefusedWithItsCause(t *testing.T) {
	run(t, func(r *rig) {
		c := r.rpc().subscribed("orders")
		for _, bad := range []struct {
			change func(*pb.Message)
			code   pb.Code
			cause  string
		}{
			{func(m *pb.Message) { m.Topic.Name = "a b" }, pb.Code_ILLEGAL_TOPIC, "illegal character"},
			{func(m *pb.Message) { m.Topic.Name = "TBW102" }, pb.Code_FORBIDDEN, "reserved"},
			{func(m *pb.Message) { m.SystemProperties = nil }, pb.Code_ILLEGAL_MESSAGE_ID, "needs an id"},
			{func(m *pb.Message) { m.SystemProperties.Tag = new("a|b") }, pb.Code_ILLEGAL_MESSAGE_TAG, "a|b"},
			{func(m *pb.Message) { m.SystemProperties.Keys = []string{" "} }, pb.Code_ILLEGAL_MESSAGE_KEY, "blank"},
			{func(m *pb.Message) { inGroup("a\x02b")(m.SystemProperties) }, pb.Code_ILLEGAL_MESSAGE_GROUP, "control"},
			{func(m *pb.Message) { m.SystemProperties.MessageType = pb.MessageType_FIFO }, pb.Code_MESSAGE_PROPERTY_CONFLICT_WITH_TYPE, "message group"},
			{func(m *pb.Message) { m.SystemProperties.MessageType = pb.MessageType_LITE }, pb.Code_UNSUPPORTED, "lite"},
			{func(m *pb.Message) { dueIn(41 * 24 * time.Hour)(m.SystemProperties) }, pb.Code_ILLEGAL_DELIVERY_TIME, "40 days"},
			{func(m *pb.Message) { m.UserProperties = map[string]string{"TRAN_MSG": "true"} }, pb.Code_ILLEGAL_MESSAGE_PROPERTY_KEY, "reserved"},
			{func(m *pb.Message) { m.UserProperties = map[string]string{"a": "b\x02DELAY\x013"} }, pb.Code_ILLEGAL_MESSAGE_PROPERTY_KEY, "separate"},
			{func(m *pb.Message) { m.UserProperties = map[string]string{"a": strings.Repeat("b", 1<<15)} }, pb.Code_MESSAGE_PROPERTIES_TOO_LARGE, "32767"},
			{func(m *pb.Message) { m.Body = make([]byte, broker.MaxBodySize+1) }, pb.Code_MESSAGE_BODY_TOO_LARGE, "4 MiB"},
			{func(m *pb.Message) { m.SystemProperties.BodyEncoding = pb.Encoding_GZIP }, pb.Code_MESSAGE_CORRUPTED, "GZIP"},
		} {
			request := letter("bad")
			bad.change(request.Messages[0])
			c.is(c.status("SendMessage", request), bad.code, bad.cause)
		}
		many := &pb.SendMessageRequest{Messages: slices.Repeat(letter("x").Messages, 2000)}
		c.is(c.status("SendMessage", many), pb.Code_PAYLOAD_TOO_LARGE, "1024 entries")
		c.is(c.status("SendMessage", new(pb.SendMessageRequest)), pb.Code_MESSAGE_CORRUPTED, "no message")
		err := c.channel.Invoke(c.within(time.Minute), pb.Path("SendMessage"), letter(strings.Repeat("x", 6<<20)), new(pb.SendMessageResponse))
		equal(r, "far too large", status.Code(err), codes.ResourceExhausted)
		equal(r, "stored", len(c.drain("orders")), 0)

		c.send(letter(strings.Repeat("x", broker.MaxBodySize)))
		equal(r, "the largest body", len(c.receive(receiving("orders"))[0].Body), broker.MaxBodySize)
	})
}

func TestGRPCSendNeedsItsTopicWithoutAutoCreation(t *testing.T) {
	run(t, func(r *rig) {
		c := r.rpc()
		c.is(c.status("QueryRoute", &pb.QueryRouteRequest{Topic: resource("orders")}), pb.Code_TOPIC_NOT_FOUND, "--no-auto-create")
		c.is(c.status("SendMessage", letter("x")), pb.Code_TOPIC_NOT_FOUND, "--no-auto-create")
	}, func(c *server.Config) { c.AutoCreate = false })
}

func TestGRPCRetryIsStoredOnceOnlyIfTheFirstAttemptIsInDoubt(t *testing.T) {
	run(t, func(r *rig) {
		c := r.rpc().subscribed("orders")
		c.send(letter("twice"))
		c.send(letter("twice"))

		release := r.Disk.BlockSyncs("log/*.log")
		ctx, cancel := context.WithCancel(c.within(time.Minute))
		go func() {
			_ = c.channel.Invoke(ctx, pb.Path("SendMessage"), letter("cancelled"), new(pb.SendMessageResponse))
		}()
		synctest.Wait()
		cancel()
		synctest.Wait()
		release()
		c.send(letter("cancelled"))

		other := r.rpc()
		first := other.send(letter("closed"))
		other.channel.Close()
		synctest.Wait()
		equal(r, "offset", c.send(letter("closed")).Offset, first.Offset)

		c.send(letter("restarted"))
		r.Kill()
		c = r.rpc()
		c.send(letter("restarted"))
		equal(r, "stored", sortedBodies(c.drain("orders")), "cancelled closed restarted twice twice")
	})
}

func TestGRPCTransactionKeepsItsFirstOutcome(t *testing.T) {
	run(t, func(r *rig) {
		const commit, rollback = pb.TransactionResolution_COMMIT, pb.TransactionResolution_ROLLBACK
		c := r.rpc().subscribed("orders")
		kept, dropped := c.send(letter("kept", asHalf)), c.send(letter("dropped", asHalf))
		c.is(c.status("EndTransaction", ending(kept, pb.TransactionResolution_TRANSACTION_RESOLUTION_UNSPECIFIED)), pb.Code_OK, "")
		for _, id := range []string{"", "-1", "12345", dropped.TransactionId} {
			forged := ending(&pb.SendResultEntry{MessageId: kept.MessageId, TransactionId: id}, rollback)
			c.is(c.status("EndTransaction", forged), pb.Code_INVALID_TRANSACTION_ID, "transaction")
		}
		elsewhere := ending(kept, rollback)
		elsewhere.Topic.Name = "other"
		c.is(c.status("EndTransaction", elsewhere), pb.Code_INVALID_TRANSACTION_ID, "topic \"other\"")
		for range 2 {
			c.is(c.status("EndTransaction", ending(kept, commit)), pb.Code_OK, "")
			c.is(c.status("EndTransaction", ending(dropped, rollback)), pb.Code_OK, "")
		}
		c.is(c.status("EndTransaction", ending(kept, rollback)), pb.Code_PRECONDITION_FAILED, "committed")
		c.is(c.status("EndTransaction", ending(dropped, commit)), pb.Code_PRECONDITION_FAILED, "rolled back")
		equal(r, "delivered", sortedBodies(c.drain("orders")), "kept")
	})
}

func TestGRPCProducerOfTheTopicIsAskedAboutAnOrphanAfterARestart(t *testing.T) {
	run(t, func(r *rig) {
		r.rpc().with("x-mq-namespace", "shop").subscribed("orders").send(letter("orphan", asHalf))
		r.Kill()
		c := r.rpc().with("x-mq-namespace", "shop")
		stream, _ := c.settle(publishing())
		question := c.next(stream).GetRecoverOrphanedTransactionCommand()
		equal(r, "about", question.Message.Topic.Name+" "+string(question.Message.Body), "orders orphan")
		sent := &pb.SendResultEntry{MessageId: question.Message.SystemProperties.MessageId, TransactionId: question.TransactionId}
		c.is(c.status("EndTransaction", ending(sent, pb.TransactionResolution_COMMIT)), pb.Code_OK, "")
		equal(r, "delivered", sortedBodies(c.drain("orders")), "orphan")
	})
}
