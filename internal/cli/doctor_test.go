package cli_test

import (
	"testing"

	"github.com/apogeemq/apogee/internal/doctor"
)

func TestDoctorSucceedsOnlyIfItHasLookedAndFoundNothing(t *testing.T) {
	r := newRig(t)
	r.has(r.run("doctor"), "No problems found.")
	r.pipe(numbers(0, 2), "send orders")
	r.has(r.fails("doctor", "found 1 problem"), "unread-topic: topic orders, on broker-a", "Cure: Start a consumer")
	if found := parse[doctor.Finding](r, r.fails("doctor --json")); len(found) != 1 || found[0].Topic != "orders" {
		t.Errorf("got %+v", found)
	}
	r.run("doctor --ignore unread-topic")
	r.exits(2, "", "doctor", "--ignore", "everything")
	r.broker.Stop()
	if printed := r.fails("doctor"); printed != "" {
		t.Errorf("without a broker it printed %q", printed)
	}
}

func TestSkipActsOnlyOnTheMessageThatWasAgreedTo(t *testing.T) {
	r := newRig(t)
	r.run("topic create orders --queues 1")
	r.pipe("first\n", "send orders")
	r.pipe("poison\n", "send orders")
	r.run("consume orders --group billing --count 1")
	const skip = "group skip billing orders --queue 0"
	r.fails(skip, "poison", "nothing was changed")
	r.fails(skip+" --offset 0 --yes", "stands at offset 1")
	r.fails("group skip billing orders --queue 1 --yes", "reads no queue 1")
	r.fails("group skip unknown orders --queue 0 --yes", "no such group")
	r.has(r.pipe("y\n", skip), "offset 1 of queue 0 of topic orders is a dead letter")
	r.has(r.run("dlq list billing"), "poison")
	r.fails(skip+" --yes", "none blocks group billing in queue 0")
}
