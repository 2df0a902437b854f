package broker

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/dispatch"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/store"
)

// quietClient is a connection that ignores what it is told.
type quietClient struct{}

func (quietClient) GroupChanged(string)                         {}
func (quietClient) Recheck(string)                              {}
func (quietClient) Identify(_, _ string)                        {}
func (quietClient) ResetOffsets(_, _ string, _ map[int32]int64) {}

func TestAGroupWaitsForOnlySoManyTopics(t *testing.T) {
	const name, most = "billing", 1000
	origin, everything := Origin{ClientID: "one"}, filter.Expression{Language: filter.Tags, Text: "*"}
	for way, state := range map[string]func(*Broker, []TopicSubscription) (*Commit, error){
		"classic": func(b *Broker, topics []TopicSubscription) (*Commit, error) {
			return b.Heartbeat(quietClient{}, origin, Consumer{Group: name, Start: bookmark.StartLast, Topics: topics})
		},
		"per message": func(b *Broker, topics []TopicSubscription) (*Commit, error) {
			return b.dispatcher.Join(dispatch.Consumer{Group: name, Origin: origin, Topics: topics})
		},
	} {
		t.Run(way, func(t *testing.T) {
			b := newAccessBroker(t)
			apply := applier(t, b)
			must := func(commit *Commit, err error) {
				t.Helper()
				if err := apply(commit, err); err != nil {
					t.Fatal(err)
				}
			}
			subscribe := func(want int, topics ...string) {
				t.Helper()
				var stated []TopicSubscription
				for _, topic := range topics {
					stated = append(stated, TopicSubscription{Topic: topic, Expression: everything})
				}
				must(state(b, stated))
				rows := 0
				must(nil, bookmark.EachSubscription(b.store, name, func(string, store.Subscription) { rows++ }))
				if rows != want || b.MemberCount(name) != 1 {
					t.Fatalf("the group has %d subscriptions and %d members, want %d and 1", rows, b.MemberCount(name), want)
				}
			}

			must(b.PutTopic(defaultTopic("deleted")))
			subscribe(1, "deleted")
			must(b.DeleteTopic("deleted"))
			var topics []string
			for i := range most + 10 {
				topics = append(topics, fmt.Sprint("later-", i))
			}
			subscribe(1+most, topics...)
			subscribe(1+most, "further")

			receive := dispatch.Receive{Group: name, Topic: "further", Origin: origin, Expression: everything, Max: 1, Invisible: time.Minute}
			if _, err := b.dispatcher.Receive(t.Context(), &receive); !errors.Is(err, ErrLimit) {
				t.Fatalf("a receive from a further topic: %v, want %v", err, ErrLimit)
			}
			var filters int
			must(b.store.Change(func(d *store.Draft) error { return d.Scan(store.WantsOf(name), func(_, _ []byte) { filters++ }) }))
			if filters > 1+most {
				t.Errorf("the group has filters on %d topics, want %d at most", filters, 1+most)
			}

			must(b.PutTopic(defaultTopic("further")))
			subscribe(2+most, "further")
		})
	}
}
