package cli_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/cli"
)

func TestATopicsLife(t *testing.T) {
	r := newRig(t)
	r.has(r.run("topic create ns%orders --queues 2"), "created on broker-a")
	r.has(r.run("topic create ns%orders --queues 2"), "unchanged")
	r.fails("topic create ns%orders --queues 3", "exists already")
	r.fails("topic create a/b", "illegal character")
	r.fails("topic create none --queues 0", "1 to 65536 queues")
	r.fails("topic show ..", "another meaning")
	r.fails("topic update unknown --ordered", "no such topic")

	r.pipe(numbers(0, 4), "send ns%orders")
	r.run("consume ns%orders --group audit --count 1")
	r.run("topic update ns%orders --no-writable")
	r.fails("send ns%orders refused", "no writable queue")
	r.has(r.run("topic show ns%orders"), "ns%orders broker-a 2 4 no-writable", "broker-a 1 0 2", "Read by audit")
	if plain, all := r.run("topic list"), r.run("topic list --all"); strings.Contains(plain, "%RETRY%") || !strings.Contains(all, "%RETRY%audit") {
		t.Errorf("listed\n%sand with --all\n%s", plain, all)
	}

	_, question := r.exits(1, "\n", "topic", "delete", "ns%orders")
	r.has(question, "with its 4 messages", "nothing was changed")
	r.has(r.pipe("y\n", "topic delete ns%orders"), "deleted")
	r.fails("topic delete ns%orders --yes", "no such topic")
}

func TestAScriptsInputIsNotTakenForConsent(t *testing.T) {
	r := newRig(t)
	r.run("topic create orders")
	input, script, err := os.Pipe()
	r.must(err)
	defer input.Close()
	defer script.Close()
	fmt.Fprintln(script, "y")
	deletion := r.start(input, "topic", "delete", "orders")
	if deletion.wait() != 1 {
		t.Error("it went ahead")
	}
	r.has(deletion.stderr.String(), "--yes")
	r.run("topic show orders")
}

func TestATopicsBusinessKeyIsSetAndCounted(t *testing.T) {
	r := newRig(t)
	r.run("topic create orders --dedup-key order --dedup-window 1d")
	r.run("topic update orders --readable")
	r.pipe("same\nsame\nsame\n", "send orders -p order=1")
	r.has(r.run("topic list"), "orders broker-a 4 1 dedup by order for 24h0m0s (2 duplicates, 0 refused)")
	r.run("topic update orders --no-dedup")
	r.run("send orders same -p order=1")
	if got := objects[admin.Topic](r, "topic show orders")[0]; got.Messages != 2 || got.Dedup != (admin.Dedup{}) {
		t.Errorf("got %+v", got)
	}
}

func TestMessagesAreFoundByIDKeyAndTime(t *testing.T) {
	r := newRig(t)
	first := objects[struct{ ID, OffsetID string }](r, "send orders first --key order-1")[0]
	r.broker.Advance(time.Hour)
	between := r.broker.Now().Add(-time.Minute).Format(time.RFC3339)
	r.run("send orders second --key order-1")
	r.run("send orders pending --key order-1 --delay 1h")
	r.run("send others stranger --key order-1")
	for line, want := range map[string]string{
		"get orders " + first.ID:                 "first",
		"get orders " + first.OffsetID:           "first",
		"find orders order-1":                    "pending second first",
		"find orders order-1 --limit 2":          "pending second",
		"find orders order-1 --until " + between: "first",
		"list orders":                            "first second",
		"list orders --from " + between:          "second",
		"list orders --until " + between:         "first",
	} {
		var bodies []string
		for _, m := range objects[admin.Message](r, "message "+line) {
			bodies = append(bodies, m.Body)
		}
		if got := strings.Join(bodies, " "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	r.fails("message get others "+first.OffsetID, "no message")
	r.fails("message find orders order-2", "no message")
	r.fails("message list unknown", "no such topic")
	r.fails("message list orders --queue 4", "no queue 4")
}

func TestLongListsComeWhole(t *testing.T) {
	r := newRig(t)
	const count = 2*admin.MaxPage + 1
	r.pipe(numbers(0, count), "send orders --key all")
	// These are small as they are stored, and fill a page when uncompressed.
	r.pipe(strings.Repeat(strings.Repeat("x", 1<<20)+"\n", 5), "send orders --key all")
	for _, line := range []string{"message list orders --limit 0", "message find orders all --limit 0"} {
		messages, ids := objects[admin.Message](r, line), map[string]bool{}
		for _, m := range messages {
			ids[m.ID] = true
		}
		if strings.Contains(line, "find") {
			slices.Reverse(messages)
		}
		inOrder := slices.IsSortedFunc(messages, func(a, b admin.Message) int { return a.Stored.Compare(b.Stored) })
		if len(messages) != count+5 || len(ids) != len(messages) || !inOrder {
			t.Errorf("%s: %d messages, %d ids, in order: %v", line, len(messages), len(ids), inOrder)
		}
	}
	_, note := r.exits(0, "", "message", "list", "orders")
	r.has(note, "the first 100 messages")
}

func TestWrongCommandLinesExitWithTwo(t *testing.T) {
	r := newRig(t)
	for line, want := range map[string]string{
		"topic update orders":                      "name a setting",
		"topic create orders --dedup-key k":        "--dedup-window",
		"send orders x --delay 1s --at 2030-01-31": "can't be used together",
		"send orders x --delay 5":                  "like 500ms",
		"send orders x -p empty=":                  "has no value",
		"consume orders --from 01/02/2030":         "one way only",
		"consume orders --group g --until-end":     "can't be used together",
		"group reset g orders":                     "--to",
		"group reset g orders --offset 1":          "add --queue",
		"message list orders --from 1h --until 2h": "must be before",
		"dlq replay g --rate 0":                    "apogee dlq replay --help",
	} {
		_, complaint := r.exits(2, "", strings.Fields(line)...)
		r.has(complaint, want)
	}
	r.fails("topic list --broker broker-z", "it has broker-a")
	r.broker.Stop()
	r.fails("topic list", "no answer from a broker's HTTP port")
}

func TestTheShellCompletesCommandsAndNames(t *testing.T) {
	// It sets variables, so it runs alone.
	r := startRig(t)
	r.run("topic create orders")
	r.run("topic create refunds")
	r.run("group set billing")
	t.Setenv("APOGEE_SERVER", r.server)
	for line, want := range map[string]string{
		"apogee transa":                 "transaction\n",
		"apogee group lag --wa":         "--watch\n",
		"apogee send o":                 "orders\n",
		"apogee group reset ":           "billing\n",
		"apogee group reset billing re": "refunds\n",
	} {
		t.Setenv("COMP_LINE", line)
		var offered strings.Builder
		if code := cli.Run(t.Context(), nil, nil, &offered, &offered); code != 0 || offered.String() != want {
			t.Errorf("%q: got %q and exit code %d, want %q", line, &offered, code, want)
		}
	}
}
