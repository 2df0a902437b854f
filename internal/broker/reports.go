package broker

import (
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/store"
)

// GroupReport is what this broker knows of a group's running members.
type GroupReport struct {
	group.Report
	Locks []LockReport
}

// LockReport is a queue that one member may read in order.
type LockReport struct {
	QueueName
	ClientID string
	Renewed  time.Time
}

// OnlineGroups returns the groups that have members or lately had, sorted.
func (b *Broker) OnlineGroups() []string { return b.members.Names(time.Now()) }

// MemberCount returns how many members a group has.
func (b *Broker) MemberCount(name string) int { return b.members.Count(name) }

// GroupReport describes a group's members, and how they read its queues.
func (b *Broker) GroupReport(name string) (GroupReport, error) {
	report := GroupReport{Report: b.members.Report(name)}
	_, err := b.changeLocks(func(_ *store.Draft, held map[groupQueue]*lock) error {
		for of, l := range held {
			if of.group == name {
				report.Locks = append(report.Locks, LockReport{of.QueueName, l.clientID, l.renewed})
			}
		}
		return nil
	})
	slices.SortFunc(report.Locks, func(a, b LockReport) int { return a.Compare(b.QueueName) })
	return report, err
}
