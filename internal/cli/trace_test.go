package cli_test

import (
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/trace"
)

func TestTraceShowsAJourneyOrHowFarItHasLooked(t *testing.T) {
	r := newRig(t)
	r.fails("trace order-1", `"order-1": never arrived at broker-a`)
	r.run("send orders hello --key order-1 --tag paid\x1b[2J")
	r.run("consume orders --group billing --count 1")

	printed := r.run("trace order-1")
	r.has(printed, "Topic orders", `Tag paid\x1b[2J`, "sent by", "stored: topic orders on broker-a, queue", "Group billing: delivered", "delivery 1 to ")
	if strings.Contains(printed, "\x1b") {
		t.Errorf("a message's text steers the terminal: %q", printed)
	}
	id := objects[trace.Journey](r, "trace order-1 --json")[0].Messages[0].ID
	r.has(r.run("trace "+id), "Message "+id)
}
