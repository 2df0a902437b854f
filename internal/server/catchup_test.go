package server_test

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/message"
)

func TestPullsFarBehindGiveWayToOtherConnectionsSends(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // With cores to spare, one reader never pauses.
	run(t, func(r *rig) {
		sender, reader := r.connect(), r.connect()
		sender.do(sendBatch(slices.Repeat([]message.Message{{Body: []byte("old")}}, 500)...))
		r.Disk.DelayMappedReads(10 * time.Microsecond)
		drain := func(c *conn, sends bool) time.Duration {
			time.Sleep(time.Second)
			if sends {
				sender.do(send("new"))
			}
			began := time.Now()
			for offset := range int64(4) {
				equal(r, "pulled", len(c.do(pull(32*offset)).messages()), 32)
			}
			return time.Since(began)
		}
		drain(reader, false) // It notices the backlog's own arrival.
		alone := drain(reader, false)
		if beside := drain(reader, true); beside < 2*alone || beside > 4*alone || alone == 0 {
			r.Fatalf("the pulls take %v beside a send, and %v alone", beside, alone)
		}
		equal(r, "on the sender's own connection", drain(sender, true), alone)
	})
}
