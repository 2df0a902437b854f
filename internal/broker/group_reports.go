package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/coordinator"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/store"
)

// GroupReport is what this broker knows of a group's running members.
type GroupReport struct {
	group.Report
	Locks []LockReport
	// Kafka tells of the members that are Kafka's clients, who are not among the others.
	Kafka coordinator.Report
}

// LockReport is a queue that one member may read in order.
type LockReport struct {
	QueueName
	ClientID string
}

// OnlineGroups returns the groups that have members or lately had, sorted.
func (b *Broker) OnlineGroups() []string {
	names := slices.Concat(b.members.Names(time.Now()), b.dispatcher.Groups(), b.kafka.Names())
	slices.Sort(names)
	return slices.Compact(names)
}

// MemberCount returns how many members a group has.
func (b *Broker) MemberCount(name string) int {
	if b.dispatcher.Count(name) == 0 {
		return b.members.Count(name) + b.kafka.Count(name)
	}
	return len(b.memberReport(name).Members)
}

// memberReport lists once a classic client that receives message by message, which both registries know.
func (b *Broker) memberReport(name string) group.Report {
	report := b.members.Report(name)
	classic := len(report.Members)
	for _, m := range b.dispatcher.Members(name) {
		if at := slices.IndexFunc(report.Members[:classic], func(c group.MemberReport) bool { return c.ClientID == m.ClientID }); at >= 0 {
			report.Members[at].PerMessage = true
			continue
		}
		report.Members = append(report.Members, group.MemberReport{
			ClientID: m.ClientID, Address: m.Address, Release: m.Release, Polls: !m.Push, Ordered: b.groupConfig(name).Ordered,
			Joined: m.Joined, Subscriptions: m.Subscriptions, PerMessage: true,
		})
	}
	return report
}

func (b *Broker) countInFlight(name string, members []group.MemberReport) error {
	counts, err := b.dispatcher.InFlight(name)
	for i := range members {
		members[i].InFlight = counts[members[i].ClientID]
	}
	return err
}

// GroupReport describes a group's members, and how they read its queues.
func (b *Broker) GroupReport(name string) (GroupReport, error) {
	kafka, kafkaErr := b.kafka.Report(name)
	report := GroupReport{Report: b.memberReport(name), Kafka: kafka}
	_, err := b.changeLocks(func(_ *store.Draft, held map[groupQueue]*lock) error {
		for of, l := range held {
			if of.group == name {
				report.Locks = append(report.Locks, LockReport{of.QueueName, l.clientID})
			}
		}
		return nil
	})
	slices.SortFunc(report.Locks, func(a, b LockReport) int { return a.Compare(b.QueueName) })
	return report, cmp.Or(err, kafkaErr, b.countInFlight(name, report.Members))
}

// Connection is a group's member, and the way to its client.
type Connection = group.Connection

// Connections returns a group's members. One that only receives message by message has no Client.
func (b *Broker) Connections(name string) []Connection {
	connections, classic := b.members.Connections(name), map[string]bool{}
	for _, c := range connections {
		classic[c.ClientID] = true
	}
	for _, m := range b.dispatcher.Members(name) {
		if classic[m.ClientID] {
			continue
		}
		member := group.Member{ClientID: m.ClientID, Address: m.Address, Traits: Traits{Polls: !m.Push}, Subscriptions: map[string]group.Subscription{}}
		for topic, e := range m.Subscriptions {
			member.Subscriptions[topic] = group.Subscription{Expression: e}
		}
		connections = append(connections, Connection{Member: member})
	}
	return connections
}
