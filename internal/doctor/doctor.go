// Package doctor looks for what makes consumers lose, repeat or wait for messages,
// and says how to cure it. It changes nothing.
package doctor

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
)

// Kind is a kind of trouble.
type Kind string

// The kinds.
const (
	MismatchedSubscriptions Kind = "mismatched-subscriptions"
	TwinIDs                 Kind = "twin-ids"
	TooManyMembers          Kind = "too-many-members"
	LeavingMember           Kind = "leaving-member"
	UnreadTopic             Kind = "unread-topic"
	ExpiringBacklog         Kind = "expiring-backlog"
	StuckQueue              Kind = "stuck-queue"
	HeldQueue               Kind = "held-queue"
	MixedConsumers          Kind = "mixed-consumers"
	StuckMessageGroup       Kind = "stuck-message-group"
	SlowPoll                Kind = "slow-poll"
)

// Kinds lists them all.
var Kinds = []Kind{MismatchedSubscriptions, TwinIDs, TooManyMembers, LeavingMember, UnreadTopic, ExpiringBacklog, StuckQueue, HeldQueue, MixedConsumers, StuckMessageGroup, SlowPoll}

// DefaultStuckAfter is several rounds of a stock client's commit timer.
const DefaultStuckAfter = 30 * time.Second

// Finding is one trouble. Its texts may hold whatever clients call themselves.
type Finding struct {
	Kind   Kind   `json:"kind"`
	Broker string `json:"broker"`
	Group  string `json:"group,omitempty"`
	Topic  string `json:"topic,omitempty"`
	Queue  *int32 `json:"queue,omitempty"`
	Offset *int64 `json:"offset,omitempty"`
	// Clients are the ids of the members concerned.
	Clients []string `json:"clients,omitempty"`
	Problem string   `json:"problem"`
	Cure    string   `json:"cure"`
}

// Visit is one look at a broker.
type Visit struct {
	broker     *broker.Broker
	stuckAfter time.Duration
	readership func() (map[string][]string, error)
	subscribed func() (map[string]bool, error)
}

// NewVisit takes the time for which an ordered queue may stand still.
func NewVisit(b *broker.Broker, stuckAfter time.Duration) *Visit {
	v := &Visit{broker: b, stuckAfter: stuckAfter, readership: sync.OnceValues(b.Readership)}
	v.subscribed = sync.OnceValues(v.subscribedTopics)
	return v
}

// Group examines a consumer group.
func (v *Visit) Group(name string) ([]Finding, error) {
	report, err := v.broker.GroupReport(name)
	if err != nil {
		return nil, err
	}
	lags, err := v.broker.Lag(name)
	if err != nil {
		return nil, err
	}
	g := &examination{Visit: v, name: name, GroupReport: report, lags: lags}
	g.compareSubscriptions()
	g.findTwins()
	g.countQueues()
	g.countPartitions()
	g.findLeavers()
	g.findSlowPolls()
	g.findHeldQueues()
	g.findMixedConsumers()
	if err := cmp.Or(g.findStuckQueues(), g.findStuckMessageGroups()); err != nil {
		return nil, err
	}
	err = g.findExpiring()
	return g.findings, err
}

// examination is of one group.
type examination struct {
	*Visit
	broker.GroupReport
	name     string
	lags     []broker.QueueLag
	findings []Finding
}

func (g *examination) report(f Finding) {
	f.Broker, f.Group = g.broker.Name(), g.name
	g.findings = append(g.findings, f)
}

// age is of a store time.
func (v *Visit) age(stored int64) time.Duration {
	return time.Duration(v.broker.Now()-stored) * time.Millisecond
}

func roughly(d time.Duration) string {
	if d < 10*time.Minute {
		return d.Round(time.Second).String()
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}

// some names a few of many.
func some(names []string) string {
	const few = 3
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}

var plainWord = regexp.MustCompile(`^[\w.:/-]+$`)

// command spells one for a shell. A Kafka group's name is any text, and any name may start with a dash.
func command(words string, flags []string, names ...string) string {
	dashed := false
	for _, name := range names {
		dashed = dashed || strings.HasPrefix(name, "-")
	}
	line := append(append([]string{}, names...), flags...)
	if dashed {
		line = append(append(flags, "--"), names...)
	}
	for i, word := range line {
		if !plainWord.MatchString(word) {
			line[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return "apogee " + words + " " + strings.Join(line, " ")
}
