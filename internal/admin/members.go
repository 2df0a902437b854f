package admin

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/coordinator"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/rebalance"
)

// MemberList has those who are online in a group.
type MemberList struct {
	Members []Member `json:"members"`
}

// Member is a consumer as one broker group sees it.
type Member struct {
	ClientID      string         `json:"clientId"`
	Address       string         `json:"address"`
	Broker        string         `json:"broker"`
	Release       string         `json:"release,omitempty"`
	Joined        time.Time      `json:"joined"`
	Broadcast     bool           `json:"broadcast"`
	Ordered       bool           `json:"ordered"`
	Subscriptions []Subscription `json:"subscriptions"`
	// PerMessage says that it receives from all queues, message by message. It has InFlight unacknowledged.
	PerMessage bool         `json:"perMessage,omitempty"`
	InFlight   int64        `json:"inFlight,omitempty"`
	Kafka      *KafkaMember `json:"kafka,omitempty"`
}

// KafkaMember is what only a Kafka client has. Its queues are those that it was last assigned.
type KafkaMember struct {
	MemberID string `json:"memberId"`
	// InstanceID is a static member's.
	InstanceID      string   `json:"instanceId,omitempty"`
	SessionTimeout  Duration `json:"sessionTimeout"`
	MaxPollInterval Duration `json:"maxPollInterval"`
}

// Subscription is what a member wants of a topic, and the queues that it pulls from.
type Subscription struct {
	Topic    string  `json:"topic"`
	Language string  `json:"language"`
	Filter   string  `json:"filter"`
	Queues   []int32 `json:"queues"`
}

func (a *api) listMembers(r *http.Request) (any, error) {
	group, err := a.broker.Group(r.PathValue("group"))
	if err != nil {
		return nil, err
	}
	report, err := a.broker.GroupReport(group.Name)
	list := MemberList{Members: []Member{}}
	for _, m := range report.Members {
		queues := map[string][]int32{}
		for _, q := range m.Queues {
			queues[q.Topic] = append(queues[q.Topic], q.Queue)
		}
		member := Member{
			ClientID: m.ClientID, Address: m.Address, Broker: a.broker.Name(), Release: m.Release, Joined: m.Joined.UTC(),
			Broadcast: m.Broadcast, Ordered: m.Ordered, Subscriptions: []Subscription{}, PerMessage: m.PerMessage, InFlight: m.InFlight,
		}
		for _, topic := range slices.Sorted(maps.Keys(m.Subscriptions)) {
			if !a.seesTopic(r, topic) {
				continue
			}
			wish := m.Subscriptions[topic]
			member.Subscriptions = append(member.Subscriptions, Subscription{topic, string(wish.Language), wish.Text, append([]int32{}, queues[topic]...)})
		}
		list.Members = append(list.Members, member)
	}
	for _, m := range report.Kafka.Members {
		list.Members = append(list.Members, a.describeKafkaMember(r, &report.Kafka, &m))
	}
	return list, err
}

func (a *api) describeKafkaMember(r *http.Request, group *coordinator.Report, m *rebalance.Member) Member {
	member := Member{
		ClientID: coordinator.NameOf(m.Client), Address: m.Address, Broker: a.broker.Name(), Joined: m.Joined.UTC(), Subscriptions: []Subscription{},
		Kafka: &KafkaMember{m.ID, m.InstanceID, Duration(m.SessionTimeout), Duration(m.RebalanceTimeout)},
	}
	queues := group.Partitions(m)
	for _, topic := range seen(r, group.Subscription(m), a.seesTopic) {
		member.Subscriptions = append(member.Subscriptions, Subscription{topic, string(filter.Tags), "*", append([]int32{}, queues[topic]...)})
	}
	return member
}
