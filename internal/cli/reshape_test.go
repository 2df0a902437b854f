package cli_test

import (
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/cli"
)

func TestResizeAndDrainAskBeforeTheyPauseSends(t *testing.T) {
	r, _ := newMasters(t)
	r.has(r.run("broker list"), "broker-a yes", "broker-b yes")
	r.run("topic create orders --queues 2 --ordered")
	r.fails("topic resize orders --queues 3", "will refuse sends for 40s", "did not confirm")
	r.fails("topic resize orders --queues 3 --on broker-z", "involves broker-z")
	r.fails("topic resize missing --queues 3", "no such topic")
	r.has(r.run("topic resize orders --queues 3 --yes --route-life 0"), "broker-a:3;broker-b:3")

	r.fails("broker drain broker-b", "ordered topic on broker-b (orders)")
	r.has(r.run("broker drain broker-b --yes --route-life 0"), "broker-b is drained")
	if sent := r.pipe(numbers(0, 6), "send orders --json"); strings.Contains(sent, "broker-b") {
		t.Fatalf("the drained group got sends: %s", sent)
	}
	r.has(r.run("broker drain broker-b --undo"), "takes sends again")
}

func TestNameServerStaysOnLoopbackUnlessTold(t *testing.T) {
	var out output
	if code := cli.Run(t.Context(), []string{"nameserver", "--listen", "0.0.0.0", "--port", "0"}, nil, &out, &out); code != 1 || !strings.Contains(out.String(), "--insecure") {
		t.Fatalf("exit code %d: %s", code, &out)
	}
}
