package console

import (
	"cmp"
	"iter"
	"net/url"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/naming"
)

func groupListing(v *visit, query url.Values) listing[admin.Group] {
	return listing[admin.Group]{
		open: func(c *adminclient.Client, query url.Values) iter.Seq2[admin.Group, error] {
			return c.Groups(v.ctx, query)
		},
		query:   query,
		compare: func(a, b admin.Group) int { return cmp.Compare(a.Name, b.Name) },
		cursor:  groupName,
		byName:  true,
	}
}

func groupName(g admin.Group) string { return g.Name }

// addGroup sums up a group's parts. Every broker group sees the same members.
func addGroup(sum *admin.Group, part admin.Group) {
	sum.Lag, sum.DeadLetters, sum.Members = sum.Lag+part.Lag, sum.DeadLetters+part.DeadLetters, max(sum.Members, part.Members)
	sum.Kafka = cmp.Or(sum.Kafka, part.Kafka)
	sum.InFlight, sum.Retrying = sum.InFlight+part.InFlight, sum.Retrying+part.Retrying
	sum.Paused, sum.MayConsume, sum.Topics = sum.Paused || part.Paused, sum.MayConsume && part.MayConsume, union(sum.Topics, part.Topics)
}

func listGroups(v *visit) error {
	p, err := groupListing(v, url.Values{"contains": {v.field("q")}}).page(v)
	if err != nil {
		return err
	}
	p.Items = fold(p.Items, groupName, addGroup)
	return v.render("groups", say("Groups"), p)
}

func (v *visit) groupPath(below ...string) string {
	return admin.Path(append([]string{"groups", v.r.PathValue("group")}, below...)...)
}

func (v *visit) group() (admin.Group, error) {
	answers, err := ask[admin.Group](v, v.groupPath(), nil)
	if err != nil {
		return admin.Group{}, err
	}
	return fold(valuesOf(answers), groupName, addGroup)[0], nil
}

// maxQueuesShown keeps the page of a group with very many queues small. It has those furthest behind.
const maxQueuesShown = 256

type groupView struct {
	admin.Group
	Online []admin.Member
	Queues []queueView
	// Delay is the age of the oldest unread message, and Deepest the largest lag of a queue.
	Delay   time.Duration
	Deepest int64
	Hidden  int
	// PerMessage says that some queue is read message by message.
	PerMessage bool
}

type queueView struct {
	admin.QueueLag
	Delay  time.Duration
	Reader string
}

func showGroup(v *visit) error {
	group, err := v.group()
	if err != nil {
		return err
	}
	lags, err := adminclient.GetAll[admin.Lag](v.ctx, v.brokers, v.groupPath("lag"), nil)
	v.warn(err)
	members, err := adminclient.GetAll[admin.MemberList](v.ctx, v.brokers, v.groupPath("members"), nil)
	v.warn(err)
	g := groupView{Group: group}
	readers := g.addMembers(valuesOf(members))
	for _, lag := range valuesOf(lags) {
		for _, q := range lag.Queues {
			if q.Max == 0 && q.Topic == naming.RetryTopic(g.Name) {
				continue
			}
			delay := time.Duration(q.LagMillis) * time.Millisecond
			g.Queues = append(g.Queues, queueView{q, delay, readers[place{q.Broker, q.Topic, q.Queue}]})
			g.Delay, g.Deepest, g.PerMessage = max(g.Delay, delay), max(g.Deepest, q.Lag), g.PerMessage || q.PerMessage
		}
	}
	if g.Hidden = max(len(g.Queues)-maxQueuesShown, 0); g.Hidden > 0 {
		slices.SortStableFunc(g.Queues, func(a, b queueView) int { return cmp.Compare(b.Lag, a.Lag) })
		g.Queues = g.Queues[:maxQueuesShown]
	}
	slices.SortStableFunc(g.Queues, func(a, b queueView) int {
		// A retry topic's name starts with %, and it belongs last.
		return cmp.Or(cmp.Compare(isRetry(a.Topic), isRetry(b.Topic)), cmp.Compare(a.Topic, b.Topic))
	})
	return v.render("group", named(g.Name), g)
}

func isRetry(topic string) int {
	if naming.IsGroupTopic(topic) {
		return 1
	}
	return 0
}

type place struct {
	broker, topic string
	queue         int32
}

// addMembers lists each member once, and returns who reads each queue.
func (g *groupView) addMembers(lists []admin.MemberList) map[place]string {
	readers, listedAt := map[place]string{}, map[string]int{}
	for _, list := range lists {
		for _, m := range list.Members {
			for _, s := range m.Subscriptions {
				for _, queue := range s.Queues {
					readers[place{m.Broker, s.Topic, queue}] = m.ClientID
				}
			}
			// Twins have the same id at one broker group, and both are listed.
			if at, listed := listedAt[m.ClientID]; listed && g.Online[at].Broker != m.Broker {
				g.Online[at].InFlight += m.InFlight
			} else {
				m.Subscriptions = slices.DeleteFunc(m.Subscriptions, func(s admin.Subscription) bool { return s.Topic == naming.RetryTopic(g.Name) })
				listedAt[m.ClientID], g.Online = len(g.Online), append(g.Online, m)
			}
		}
	}
	return readers
}
