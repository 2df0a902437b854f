package cli_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
)

func succeed(*client.Delivery) error { return nil }

type lagReport struct {
	Lag, LagMillis int64
	Complete       bool
}

func (r *rig) awaitLag(group string, want int64) {
	r.Helper()
	r.await(fmt.Sprint("the lag is ", want), func() bool { return objects[lagReport](r, "group lag "+group)[0].Lag == want })
}

func TestLagIsShownInMessagesAndTime(t *testing.T) {
	r := newRig(t)
	r.run("topic create orders --queues 1")
	r.pipe(numbers(0, 5), "send orders")
	r.run("consume orders --group billing --count 2")
	r.broker.Advance(time.Hour)
	if got := objects[lagReport](r, "group lag billing")[0]; got.Lag != 3 || time.Duration(got.LagMillis)*time.Millisecond < time.Hour {
		t.Errorf("got %+v", got)
	}
	r.has(r.run("group lag billing"), "orders broker-a 0 2 5 3 1h")
	r.has(r.run("group list"), "billing broker-a offline 0 3 0 16 orders")
	r.fails("group lag unknown --watch", "no such group")

	watch := r.start(nil, "group", "lag", "billing", "--watch", "--every", "10ms")
	r.await("it shows the lag", func() bool { return strings.Contains(watch.stdout.String(), "3 messages behind") })
	r.broker.Stop()
	r.await("it complains", func() bool { return watch.stderr.String() != "" })
	r.broker.Restart()
	r.run("send orders more")
	r.await("it shows the new lag", func() bool { return strings.Contains(watch.stdout.String(), "4 messages behind") })
	if watch.interrupt(); watch.wait() != 0 {
		t.Errorf("exit code %d", watch.wait())
	}
}

func TestAPausedGroupGetsNothingUntilResumed(t *testing.T) {
	r := newRig(t)
	r.run("send orders first")
	_, handled := r.consume("billing", "orders", succeed)
	_, witnessed := r.consume("audit", "orders", succeed)
	r.awaitLag("billing", 0)
	r.await("the member is shown with its queues", func() bool {
		return strings.Contains(strings.Join(strings.Fields(r.run("group members billing")), " "), "orders * 0 1 2 3")
	})

	r.fails("group pause biling", "no such group")
	r.run("group pause billing")
	r.run("group set billing --max-retries 3 --retry-delays 1s,1m")
	r.pipe(numbers(0, 8), "send orders")
	r.await("another group has them", func() bool { return witnessed.Load() == 9 })
	r.has(r.run("group list bill"), "billing broker-a paused 1 8 0 3 [1s 1m0s] orders")
	if handled.Load() != 1 {
		t.Fatalf("the paused group handled %d", handled.Load())
	}
	r.run("group resume billing")
	r.await("it has caught up", func() bool { return handled.Load() == 9 })
	r.fails("group delete billing --yes", "stop its consumers")
}

func TestAResetDoesWhatItsPreviewSaid(t *testing.T) {
	r := newRig(t)
	r.run("topic create orders --queues 1")
	r.pipe(numbers(0, 6), "send orders --ordering-key one")
	r.run("consume orders --group billing --count 2")
	r.has(r.run("group reset billing orders --to start --preview"), "broker-a 0 2 0 reads 2 again")
	r.has(r.fails("group reset billing orders --to end", "nothing was changed"), "skips 4")
	r.fails("group reset billing orders --queue 0 --offset 7 --yes", "from 0 to 6")
	r.fails("group reset biling orders --to end --yes", "no such group")
	r.has(r.run("group lag billing"), "4 messages behind")

	input, typing := io.Pipe()
	reset := r.start(input, "group", "reset", "billing", "orders", "--to", "end")
	r.await("it asks", func() bool { return strings.Contains(reset.stderr.String(), "skip 4?") })
	r.run("send orders meanwhile")
	fmt.Fprintln(typing, "yes")
	if reset.wait() != 0 {
		t.Fatal(reset.stderr.String())
	}
	if got := r.run("consume orders --group billing --count 1"); got != "meanwhile\n" {
		t.Errorf("after the reset it got %q", got)
	}
	r.run("group reset billing orders --queue 0 --offset 5 --yes")
	r.has(r.run("group lag billing"), "2 messages behind")
	r.run("group reset billing orders --to 1h --yes")
	r.has(r.run("group lag billing"), "7 messages behind")
}

func TestARunningGroupIsReset(t *testing.T) {
	r := newRig(t)
	r.pipe(numbers(0, 8), "send ns%orders")
	_, handled := r.consume("billing", "ns%orders", succeed)
	r.awaitLag("billing", 0)
	r.run("group reset billing ns%orders --to start --yes")
	r.await("it has read all again", func() bool { return handled.Load() == 16 })
}

func TestTimersAreListedAndRecalled(t *testing.T) {
	r := newRig(t)
	r.run("send orders kept --at " + time.Now().Add(2*time.Hour).Format(time.RFC3339))
	r.run("send orders by-id --delay 1h")
	r.run("send orders by-position --delay-level 18")
	r.run("send others kept --delay 1m")
	timers := objects[admin.Held](r, "timer list orders")
	if len(timers) != 3 || len(objects[admin.Held](r, "timer list")) != 4 {
		t.Fatalf("got %+v", timers)
	}
	r.fails("timer recall orders "+timers[0].ID, "nothing was changed")
	r.fails(fmt.Sprint("timer recall others --yes ", timers[2].Position), "none of the pending timers")
	r.fails("transaction commit orders --yes "+timers[0].ID, "none of the pending transactions")
	r.has(r.run("timer recall orders --yes "+timers[0].ID), "recalled")
	r.run(fmt.Sprint("timer recall orders --yes ", timers[2].Position))
	r.fails("timer recall orders --yes "+timers[0].ID, "ended already")
	r.broker.Advance(3 * time.Hour)
	if got := r.run("consume orders --until-end"); got != "kept\n" {
		t.Errorf("got %q", got)
	}
}

func TestTransactionsAreListedAndSettled(t *testing.T) {
	r := newRig(t)
	producer := r.client(client.WithProducerGroup("shop"), client.WithChecker(func(context.Context, *client.Delivery) (client.Outcome, error) {
		return client.Unknown, nil
	}))
	begin := func(body, id string) string {
		m := client.Message{Topic: "orders", Body: []byte(body), ID: id}
		receipt, _, err := producer.SendTransaction(t.Context(), m, func(context.Context, client.Receipt) (client.Outcome, error) { return client.Unknown, nil })
		r.must(err)
		return receipt.ID
	}
	committed, twice := begin("committed", ""), begin("dropped", "")
	begin("dropped too", twice)
	r.has(r.run("transaction list --open"), committed, twice, "shop")
	r.await("they are unresolved", func() bool {
		r.broker.Advance(30 * time.Second)
		return len(objects[admin.Held](r, "transaction list orders")) == 3
	})

	r.fails("transaction commit orders "+committed, "nothing was changed")
	r.fails("transaction commit orders --yes "+twice, "several messages")
	r.has(r.run("transaction commit orders --yes "+committed), "committed on broker-a")
	r.run("transaction rollback orders --yes " + twice)
	if got := r.run("transaction list") + r.run("consume orders --until-end"); got != "committed\n" {
		t.Errorf("got %q", got)
	}
}
