package doctor

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/naming"
)

// dividing returns the members that share the queues, which those that broadcast do not.
func (g *examination) dividing() []group.MemberReport {
	return slices.DeleteFunc(slices.Clone(g.Members), func(m group.MemberReport) bool { return m.Broadcast })
}

// subscribers returns, by topic, the members that divide its queues.
func (g *examination) subscribers() (topics []string, members map[string][]group.MemberReport) {
	members = map[string][]group.MemberReport{}
	for _, m := range g.dividing() {
		for topic := range m.Subscriptions {
			if topic != naming.RetryTopic(g.name) {
				members[topic] = append(members[topic], m)
			}
		}
	}
	return slices.Sorted(maps.Keys(members)), members
}

func idsOf(members []group.MemberReport) []string {
	ids := make([]string, len(members))
	for i, m := range members {
		ids[i] = m.ClientID
	}
	return ids
}

const cureForMismatch = "Give all members of a group the same topics and filters, and each other application a group of its own. " +
	"In a rolling release this passes when the last old member has stopped."

func (g *examination) compareSubscriptions() {
	dividing := g.dividing()
	if len(dividing) > 0 && len(dividing) < len(g.Members) {
		g.report(Finding{
			Kind: MismatchedSubscriptions, Clients: idsOf(g.Members),
			Problem: fmt.Sprintf("Only some members share the queues (%s). The others broadcast, and get every message once more.", some(idsOf(dividing))),
			Cure:    "Give the members that broadcast a group of their own.",
		})
	}
	topics, _ := g.subscribers()
	for _, topic := range topics {
		camps := map[string][]string{}
		for _, m := range dividing {
			wish := "no subscription"
			if e, subscribes := m.Subscriptions[topic]; subscribes {
				wish = fmt.Sprintf("%s %q", e.Language, e.Text)
			}
			camps[wish] = append(camps[wish], m.ClientID)
		}
		if len(camps) == 1 {
			continue
		}
		var parts []string
		for _, wish := range slices.Sorted(maps.Keys(camps)) {
			parts = append(parts, fmt.Sprintf("%.200s (%s)", wish, some(camps[wish])))
		}
		g.report(Finding{
			Kind: MismatchedSubscriptions, Topic: topic, Clients: idsOf(dividing),
			Problem: fmt.Sprintf("The members differ in what they want of the topic: %s. A message is passed over while no member that wants it is online.", some(parts)),
			Cure:    cureForMismatch,
		})
	}
}

func (g *examination) findTwins() {
	addresses := map[string][]string{}
	for _, m := range g.Members {
		if m.Twin {
			addresses[m.ClientID] = append(addresses[m.ClientID], m.Address)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(addresses)) {
		g.report(Finding{
			Kind: TwinIDs, Clients: []string{id},
			Problem: fmt.Sprintf("The processes at %s have the same client id, %s. This broker keeps their queues apart, but logs and tools cannot tell them apart.", some(addresses[id]), id),
			Cure:    "Give each process an instance name of its own: setInstanceName in Java, consumer.WithInstance in Go. In containers, use the host name.",
		})
	}
}

func (g *examination) countQueues() {
	topics, subscribers := g.subscribers()
	for _, name := range topics {
		topic, err := g.broker.Route(name)
		members := slices.DeleteFunc(subscribers[name], func(m group.MemberReport) bool { return m.PerMessage })
		if err == nil && len(members) > int(topic.ReadQueues) {
			g.report(Crowding(name, idsOf(members), int(topic.ReadQueues)))
		}
	}
}

// Crowding is the finding for a topic that has fewer queues than a group has members.
func Crowding(topic string, clients []string, queues int) Finding {
	return Finding{
		Kind: TooManyMembers, Topic: topic, Clients: clients,
		Problem: fmt.Sprintf("There are more members (%d) than queues (%d), so the rest get nothing to do.", len(clients), queues),
		Cure:    "Run fewer members, or add queues: " + command("topic resize", []string{"--queues", fmt.Sprint(len(clients))}, topic),
	}
}

const (
	leavingWindow = 10 * time.Minute
	manyLeavings  = 3
)

var leavingCauses = map[group.EventKind]string{
	group.Left:         "It last left by itself: look for restarts, a consumer made anew for each job, or handling that outlasts the poll limit.",
	group.Disconnected: "Its connection last broke: look for crashes, kills for lack of memory, and proxies that cut idle connections.",
	group.Expired:      "It last fell silent: look for long pauses of the process, and for lost packets.",
}

// findLeavers goes by host, since a process that starts again has a new client id.
func (g *examination) findLeavers() {
	type host struct {
		departures []group.Event
		// returned are the clients that have joined since the last departure. In a
		// rolling restart many leave, but none that has just come.
		returned map[string]bool
	}
	hosts := map[string]*host{}
	for _, e := range slices.Concat(g.Events, g.kafkaEvents()) {
		address, _ := netip.ParseAddrPort(e.Address)
		switch h := hosts[address.Addr().String()]; {
		case time.Since(e.Time) > leavingWindow:
		case e.Kind == group.Joined:
			if h != nil {
				h.returned[e.ClientID] = true
			}
		case h == nil:
			hosts[address.Addr().String()] = &host{[]group.Event{e}, map[string]bool{}}
		case h.returned[e.ClientID]:
			h.departures = append(h.departures, e)
			clear(h.returned)
		}
	}
	for _, ip := range slices.Sorted(maps.Keys(hosts)) {
		if departures := hosts[ip].departures; len(departures) >= manyLeavings {
			last := departures[len(departures)-1]
			g.report(Finding{
				Kind: LeavingMember, Clients: []string{last.ClientID},
				Problem: fmt.Sprintf("A member at %s has left %d times in %.0f minutes, last as %s. Each time queues move, and unfinished messages are repeated.",
					ip, len(departures), leavingWindow.Minutes(), last.ClientID),
				Cure: "Keep it running. " + leavingCauses[last.Kind],
			})
		}
	}
}
