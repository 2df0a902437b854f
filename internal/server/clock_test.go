package server_test

import (
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

func doubtfulClock(c *server.Config) { c.ExactClock = false }

func TestClockThatIsAheadForAMinuteLosesNothing(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		giveUp(c, "kept")
		r.skew.Store(int64(3650 * day))
		time.Sleep(30 * time.Second)
		r.Kill()
		time.Sleep(30 * time.Second)
		r.skew.Store(0)
		c = r.connect()
		equal(r, "message", c.do(pull(0)).bodies(), "kept")
		equal(r, "dead letter", c.do(pull(0).with("topic", deadTopic)).bodies(), "kept")

		began := time.Now()
		c.do(send("timed", "TIMER_DELAY_SEC", "5"))
		c.do(longPoll(1))
		equal(r, "delay", time.Since(began), 5*time.Second)
	}, doubtfulClock)
}

func TestMessagesGoOnExpiringAfterAJumpIsUndone(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		r.skew.Store(int64(365 * day))
		for range 100 {
			c.do(send("misdated"))
		}
		r.skew.Store(0)
		time.Sleep(2 * time.Second)
		r.Kill()
		c = r.connect()
		c.do(send("later", "KEYS", "k"))
		equal(r, "by its time", c.do(findKey("k").with("endTimestamp", r.in(2*time.Minute))).bodies(), "later")
		time.Sleep(15 * time.Minute)
		equal(r, "first offset", r.connect().do(about(wire.GetMinOffset)).number("offset"), 101)
	}, doubtfulClock, smallSegments, func(c *server.Config) { c.Retention = 10 * time.Minute })
}

func TestClockThatIsBehindNeitherReordersNorExpires(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(send("a"))
		r.skew.Store(int64(-3650 * day))
		time.Sleep(5 * time.Second)
		c.do(send("b"))
		r.skew.Store(0)
		time.Sleep(time.Minute)
		both := c.do(pull(0)).messages()
		equal(r, "store times", both[1].StoreTime(), both[0].StoreTime())
	}, doubtfulClock, func(c *server.Config) { c.Retention = 10 * time.Minute })
}
