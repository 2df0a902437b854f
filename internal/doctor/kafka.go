package doctor

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/coordinator"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/rebalance"
)

const (
	// manyOverruns is low, since at the default limit each takes five minutes.
	manyOverruns = 2
	// overrunRounds is for how many of its poll limits an overrun counts, if that is longer than leavingWindow.
	overrunRounds = 3
)

const cureForSlowPolls = "Make what one poll returns fit into the limit: lower max.poll.records, handle the records in parallel, " +
	"or raise max.poll.interval.ms above the slowest batch. Raising session.timeout.ms does not help."

// findSlowPolls counts for the whole group, since the batch that is too slow passes from member to member.
func (g *examination) findSlowPolls() {
	overruns := slices.DeleteFunc(slices.Clone(g.Kafka.Departures), func(d rebalance.Departure) bool {
		return !d.LooksSlow() || time.Since(d.Time) > max(leavingWindow, overrunRounds*d.PollLimit)
	})
	if len(overruns) < manyOverruns {
		return
	}
	var clients []string
	for _, d := range overruns {
		clients = append(clients, coordinator.NameOf(d.Client))
	}
	slices.Sort(clients)
	last, verb := overruns[len(overruns)-1], "seem to keep"
	if last.SaidSlow() {
		verb = "keep"
	}
	g.report(Finding{
		Kind: SlowPoll, Clients: slices.Compact(clients),
		Problem: fmt.Sprintf("Members %s exceeding max.poll.interval.ms (%s): %d times in the last %s. The latest was %s, which %s. "+
			"Each time the member loses its partitions, and what it has not committed is handled again.",
			verb, last.PollLimit, len(overruns), roughly(time.Since(overruns[0].Time)), coordinator.NameOf(last.Client), signOf(&last)),
		Cure: cureForSlowPolls,
	})
}

func signOf(d *rebalance.Departure) string {
	switch {
	case d.SaidSlow():
		return "said so as it left"
	case d.How == rebalance.Late:
		return "kept its session, but missed a rebalance for that long"
	case d.How == rebalance.Left:
		return "left without a reason and came back on the same connection"
	}
	return "fell silent and came back on the same connection"
}

// kafkaEvents returns the memberships that have ended for other causes than slow
// polls. A static member's restart moves no partition, and does not count.
func (g *examination) kafkaEvents() (events []group.Event) {
	kinds := map[rebalance.Way]group.EventKind{rebalance.Left: group.Left, rebalance.Expired: group.Expired}
	for _, d := range g.Kafka.Departures {
		if kind, counts := kinds[d.How]; counts && !d.LooksSlow() {
			// Many processes have the same client id.
			id := d.ClientID + "@" + d.Address
			events = append(events,
				group.Event{Time: d.Time.Add(-d.Stayed), ClientID: id, Address: d.Address, Kind: group.Joined},
				group.Event{Time: d.Time, ClientID: id, Address: d.Address, Kind: kind})
		}
	}
	slices.SortStableFunc(events, func(a, b group.Event) int { return a.Time.Compare(b.Time) })
	return events
}

// countPartitions waits for a member to be idle, since an assignor may make up for one topic with another.
func (g *examination) countPartitions() {
	if g.Kafka.State != rebalance.Stable || g.Kafka.Paused {
		return
	}
	subscribers, idle := map[string][]string{}, map[string]bool{}
	for _, m := range g.Kafka.Members {
		isIdle := len(g.Kafka.Partitions(&m)) == 0
		for _, topic := range g.Kafka.Subscription(&m) {
			subscribers[topic], idle[topic] = append(subscribers[topic], coordinator.NameOf(m.Client)), idle[topic] || isIdle
		}
	}
	for _, name := range slices.Sorted(maps.Keys(subscribers)) {
		if topic, err := g.broker.Route(name); err == nil && idle[name] && len(subscribers[name]) > int(topic.ReadQueues) {
			g.report(Crowding(name, subscribers[name], int(topic.ReadQueues)))
		}
	}
}
