package cli_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
)

func failAlways(*client.Delivery) error { return errors.New("out of order") }

func (r *rig) awaitDeadLetters(waiting, replayed int64) {
	r.Helper()
	r.await(fmt.Sprintf("%d dead letters wait and %d are replayed", waiting, replayed), func() bool {
		for _, sum := range objects[admin.DeadLetters](r, "dlq list") {
			return sum.Waiting == waiting && sum.Replayed == replayed
		}
		return false
	})
}

// giveUp leaves group billing with dead letters, and with no member.
func (r *rig) giveUp(count int) {
	r.Helper()
	r.pipe(numbers(0, count), "send orders --tag new")
	consumer, _ := r.consume("billing", "orders", failAlways)
	r.awaitDeadLetters(int64(count), 0)
	r.must(consumer.Close(r.Context()))
}

func TestDeadLettersReturnToTheirGroupAlone(t *testing.T) {
	r := newRig(t)
	r.giveUp(5)
	r.has(r.run("dlq list billing"), "orders broker-a new")
	export := r.run("dlq export billing")
	if r.pipe(export, "send saved"); sorted(r.run("consume saved --until-end --tag new")) != numbers(0, 5) {
		t.Errorf("exported %s", export)
	}

	r.fails("dlq replay billing", "Replay 5 dead letters", "nothing was changed")
	r.fails("dlq replay biling --yes", "no such group")
	r.has(r.run("dlq replay billing --yes --until 1h"), "Replayed 0")
	r.has(r.run("dlq replay billing --yes --count 2"), "Replayed 2 dead letters to group billing; 3 left")
	if waiting := r.run("dlq export billing"); !strings.HasSuffix(export, waiting) || strings.Count(waiting, "\n") != 3 || r.run("dlq export billing --all") != export {
		t.Errorf("after a part was replayed, these wait:\n%s", waiting)
	}
	r.run("dlq replay billing --yes")
	ids := map[string]bool{}
	for _, m := range objects[admin.Message](r, "consume orders --group billing --count 5") {
		if ids[m.ID] = true; m.Topic != "orders" || m.Retries != 0 || !strings.Contains(export, m.ID) {
			t.Errorf("got %+v", m)
		}
	}
	if kept := objects[admin.Topic](r, "topic show orders")[0].Messages; len(ids) != 5 || kept != 5 {
		t.Errorf("the group got %d, and other groups can read %d", len(ids), kept)
	}
}

func TestAReplayThatIsCutOffNeitherLosesNorDoubles(t *testing.T) {
	r := newRig(t)
	const count = 400
	r.giveUp(count)
	replayed := func() int64 { return objects[admin.DeadLetters](r, "dlq list")[0].Replayed }
	for _, cutOff := range []func(*running){func(c *running) { c.interrupt() }, func(*running) { r.broker.Stop() }} {
		before := replayed()
		replay := r.start(nil, "dlq", "replay", "billing", "--yes", "--rate", "10")
		r.await("it has begun", func() bool { return replayed() > before })
		if cutOff(replay); replay.wait() != 1 {
			t.Fatalf("exit code %d", replay.wait())
		}
		r.has(replay.stderr.String(), "goes on where it stopped")
		r.broker.Restart()
	}
	var rivals []*running
	for range 4 {
		rivals = append(rivals, r.start(nil, "dlq", "replay", "billing", "--yes", "--rate", "500"))
	}
	for _, rival := range rivals {
		if rival.wait() != 0 {
			r.has(rival.stderr.String(), "another replay")
		}
	}
	r.awaitDeadLetters(0, count)
	if got := r.run("consume %RETRY%billing --until-end"); sorted(got) != sorted(numbers(0, count)) {
		t.Errorf("got %q", got)
	}
}

func TestAReplayKeepsToItsRateAndEndsThoughAllFailsAgain(t *testing.T) {
	r := newRig(t)
	r.giveUp(30)
	r.consume("billing", "orders", failAlways)
	start := time.Now()
	r.has(r.run("dlq replay billing --yes --rate 100"), "Replayed 30 dead letters to group billing; 0 left")
	if took := time.Since(start); took < 190*time.Millisecond {
		t.Errorf("three steps of 10 at 100 a second took %v", took)
	}
	r.awaitDeadLetters(30, 30)
}

func TestDeadLettersAreReplayedAfterRetentionHasPassed(t *testing.T) {
	r := newRig(t)
	r.giveUp(5)
	r.broker.Advance(10 * 24 * time.Hour)
	r.await("the originals have expired", func() bool { return objects[admin.Topic](r, "topic show orders")[0].Messages == 0 })
	r.run("dlq replay billing --yes --rate 20")
	if got := r.run("consume %RETRY%billing --until-end"); sorted(got) != numbers(0, 5) {
		t.Errorf("got %q", got)
	}
}

func TestADeletedGroupLeavesNothingBehind(t *testing.T) {
	r := newRig(t)
	r.giveUp(3)
	r.run("dlq replay billing --yes --count 1")
	r.await("the member has left", func() bool { return r.run("group members billing") == "" })
	r.fails("group delete billing", "2 dead letters")
	r.run("group delete billing --yes")
	if left := r.run("group list") + r.run("dlq list") + r.run("topic list %"); strings.Contains(left, "billing") {
		t.Errorf("left:\n%s", left)
	}
	r.consume("billing", "orders", failAlways)
	r.awaitDeadLetters(3, 0)
}

func TestReplayedDeadLettersWaitForAMemberOfTheirTopic(t *testing.T) {
	r := newRig(t)
	r.giveUp(3)
	r.run("dlq replay billing --yes")
	r.pipe(numbers(3, 5), "send refunds")
	refunds := r.start(nil, "consume", "refunds", "--group", "billing")
	r.await("it has its own", func() bool { return strings.Contains(sorted(refunds.stdout.String()), numbers(3, 5)) })
	_, handled := r.consume("billing", "orders", succeed)
	r.await("the replayed ones are handled", func() bool {
		r.broker.Advance(time.Second) // A retry that no member wanted is offered again later.
		return int(handled.Load())+strings.Count(refunds.stdout.String(), "\n") >= 5
	})
	if got := refunds.stdout.String(); sorted(got) != numbers(3, 5) {
		t.Errorf("the member of another topic got %q", got)
	}
}

func TestATimeRangeWithoutAGroupIsAWrongCommandLine(t *testing.T) {
	r := newRig(t)
	r.exits(2, "", "dlq", "list", "--from", "10m")
	r.exits(2, "", "dlq", "list", "billing", "--from", "1m", "--until", "10m")
}
