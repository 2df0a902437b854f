package server_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/trace"
	"github.com/apogeemq/apogee/internal/wire"
)

func (r *rig) journeyFor(account, key string) trace.Journey {
	r.Helper()
	server := r.API()
	server.Key = new(keyOfTenant(account))
	return journeyAt(r.T, server, key)
}

func TestJourneyShowsOnlyWhatTheAccountMaySee(t *testing.T) {
	runTenants(t, func(r *rig) {
		shop := r.connect()
		shop.do(putTopic(1).inShop().by(asShop))
		sent := r.connect().do(order().inShop().by(asSender))
		shop.do(commit(0).inShop().by(asShop))
		shop.do(commit(0).inShop().with("consumerGroup", "shop%other").by(asShop))
		time.Sleep(time.Millisecond)
		shop.expect(wire.MessageIllegal, order("DELAY", "soon").with("b", "shop%private").by(asShop))

		const billing, other = "queued(sent stored) shop%billing waiting()", " shop%other waiting(); refused(sent refused)"
		for account, want := range map[string]string{asOperator: billing + other, asShop: billing + other, asReader: billing, asSender: "", asMonitor: "", asRival: ""} {
			for _, key := range []string{orderKey, "id-a", sent.fields["msgId"]} {
				equal(r, account+" asks for "+key, outline(r.journeyFor(account, key)), want)
			}
		}
		equal(r, "what a rival is told", fmt.Sprint(r.journeyFor(asRival, orderKey).Searches), fmt.Sprint(r.journeyFor(asRival, "unused").Searches))
		equal(r, "the sender, to its main account", r.journeyFor(asShop, orderKey).Messages[0].Sender.Account, asSender)
		equal(r, "the sender, to another", r.journeyFor(asReader, orderKey).Messages[0].Sender.Account, "")
	})
}

func TestAnotherAccountsMessagesDoNotUseUpTheSearchForAKey(t *testing.T) {
	runTenants(t, func(r *rig) {
		c, rival := r.connect(), r.connect()
		c.do(order().inShop().by(asShop))
		batch := sendBatch(slices.Repeat([]message.Message{{Body: []byte("x"), Properties: properties("KEYS", orderKey)}}, 1000)...)
		for range 66 {
			rival.do(batch.with("b", "rival%flood").by(asRival))
		}
		journey := r.journeyFor(asShop, orderKey)
		equal(r, "the journey", outline(journey), "queued(sent stored)")
		equal(r, "cut", journey.Searches[0].Cut, false)
		equal(r, "found in its topic", len(c.do(findKey(orderKey).inShop().by(asShop)).messages()), 1)
	})
}

func TestAccountNeitherForgesNorReadsAnothersTraceRecords(t *testing.T) {
	runTenants(t, func(r *rig) {
		r.connect().do(order().inShop().by(asShop))
		r.connect().do(clientTrace(sharedTraces, pubRecord).by(asSender))
		rival, forged := r.connect(), clientTrace(sharedTraces, subBeforeRecord)
		rival.do(forged.with("i", string(properties("KEYS", orderKey, message.PropertyTraceWriter, asShop))).by(asRival))
		rival.do(clientTrace("rival%traces", subBeforeRecord).by(asRival))

		equal(r, "the shop's", outline(r.journeyFor(asShop, orderKey)), "queued(sent stored client-sent)")
		equal(r, "the rival's", outline(r.journeyFor(asRival, orderKey)), "missing() billing reported(client-began client-began)")
		writers := ""
		m := r.journeyFor(asOperator, orderKey).Messages[0]
		for _, step := range append(m.Steps[2:], m.Groups[0].Steps...) {
			writers += step.Place.Topic + " " + step.Detail + "; "
		}
		equal(r, "the operator's", writers, sharedTraces+" shop:sender; rival%traces ; "+sharedTraces+" rival; ")

		rival.expect(wire.NoPermission, pull(0).with("topic", sharedTraces).with("consumerGroup", "rival%spy").by(asRival))
		rival.expect(wire.NoPermission, findKey(orderKey).with("topic", sharedTraces).by(asRival))
	})
}

// A reply is the one other request that stores what a client wrote, and it names no writer.
func TestReplyCannotGoToASharedTraceTopic(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(producerHeartbeat("asker"))
		reply := send("Pub", "REPLY_TO_CLIENT", "asker").with("b", sharedTraces)
		reply.code = wire.SendReplyV2
		c.refuses(wire.NoPermission, "only clients' traces", reply)
	})
}
