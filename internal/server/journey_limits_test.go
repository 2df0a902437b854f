package server_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

func TestDuplicateThatIsNotOnRecordIsNotSaidNeverToHaveArrived(t *testing.T) {
	for name, limit := range map[string]func(*server.Config){
		"never written": func(c *server.Config) { c.Trace.NoHistory = true },
		"forgotten":     func(c *server.Config) { c.Trace.MaxHistory = 4 << 10 },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				c := dedupTopic(r, time.Hour)
				c.do(keyed("k", "a"))
				equal(r, "before any duplicate", r.journey(orderKey).Searches[0].String(), "never arrived at broker-a")
				c.do(order(keyProperty, "k"))
				came := r.clock()
				for i := range 50 {
					time.Sleep(time.Second)
					c.do(keyed("k", "a", "UNIQ_KEY", fmt.Sprint("later-", i)))
				}
				r.Kill()
				journey := r.journey(orderKey)
				equal(r, "messages", len(journey.Messages), 0)
				equal(r, journey.Searches[0].String(), journey.Searches[0].Since.After(came), true)
			}, limit)
		})
	}
}

func TestJourneyShowsTheNewestRefusalsAndSaysThatThereAreMore(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		for i := range 70 {
			c.expect(wire.MessageIllegal, send("a", "UNIQ_KEY", fmt.Sprint(i), "KEYS", orderKey, "DELAY", "soon"))
			time.Sleep(time.Millisecond)
		}
		journey := r.journey(orderKey)
		equal(r, "found", fmt.Sprint(len(journey.Messages), " from ", journey.Messages[0].ID, " ", journey.Searches[0].Cut), "64 from 6 true")
	})
}

func TestSenderIsNamedThroughoutALongConnection(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		for i := range 25 {
			c.do(identified(fmt.Sprint(i)))
			equal(r, fmt.Sprint("minute ", i), r.journey(fmt.Sprint("id-", i)).Messages[0].Sender.Group, "producers")
			time.Sleep(time.Minute)
		}
	})
}

func TestJourneyOnAFullDiskStillSaysWhoResetTheGroup(t *testing.T) {
	run(t, func(r *rig) {
		c := r.member(consumer{kind: "CONSUME_ACTIVELY"})
		c.do(order())
		const ample = 1 << 40
		r.Disk.SetCapacity(ample)
		free, err := r.Disk.Free(r.Config.DataDir)
		equal(r, "free space", err, nil)
		r.Disk.SetCapacity(ample - free + 1<<20)
		time.Sleep(2 * time.Second)
		equal(r, "room for messages", r.scrape()["apogee_disk_room_bytes"], 0)

		r.resetTo(1)
		equal(r, "by", r.tells("queued(sent stored) billing skipped(skipped)").Groups[0].By, "127.0.0.1")
	})
}
