package client_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/client"
)

// administer posts to the admin API of the scene's group.
func (s *scene) administer(action, body string) {
	reply, err := s.broker.HTTPClient().Post(s.broker.URL()+"/api/v1/groups/"+sceneGroup+"/"+action, "application/json", strings.NewReader(body))
	s.ok(err)
	defer reply.Body.Close()
	s.equal(reply.StatusCode, http.StatusOK)
}

func (s *scene) resetTo(offset int) {
	s.administer("reset", fmt.Sprintf(`{"topic":%q,"moves":[{"queue":0,"to":%d}]}`, sceneTopic, offset))
}

func TestAResetMovesARunningConsumer(t *testing.T) {
	for _, to := range []int{2, 15, 20} {
		t.Run(fmt.Sprint("to ", to), func(t *testing.T) {
			playScene(t, 1, func(s *scene) {
				s.send(20)
				var l ledger
				s.connect().consume(client.ConsumerConfig{Ordered: true}, l.after(time.Second))
				time.Sleep(5500 * time.Millisecond)
				s.resetTo(to)
				s.equal(l.seenAfter(time.Minute), append(numbered(0, 6), numbered(to, 20)...))
				s.equal(s.committed(), 20)
			})
		})
	}
}

func TestAResetMovesAPoller(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(20)
		p := s.poller(client.PollerConfig{MaxPollRecords: 5})
		s.equal(bodiesOf(s.poll(p, time.Second)), numbered(0, 5))
		s.resetTo(2)
		time.Sleep(time.Second)
		s.equal(bodiesOf(s.poll(p, time.Second)), numbered(2, 7))
	})
}

func TestAConsumerWaitsWhileItsGroupIsPausedAtTheBroker(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		var l ledger
		s.connect().consume(client.ConsumerConfig{}, l.handle)
		s.administer("pause", "")
		s.send(3)
		s.equal(len(l.seenAfter(time.Minute)), 0)
		s.administer("resume", "")
		s.equal(sorted(l.seenAfter(time.Second)), numbered(0, 3))
	})
}

func TestMembersWithDifferentSubscriptionsMissNothing(t *testing.T) {
	for name, c := range map[string][2]client.Subscription{
		"topics": {{Topic: sceneTopic}, {Topic: "refunds"}},
		"tags":   {{Topic: sceneTopic, Tags: "old"}, {Topic: sceneTopic, Tags: "new"}},
	} {
		t.Run(name, func(t *testing.T) {
			playScene(t, 4, func(s *scene) {
				var ledgers [2]ledger
				for i := range 4 {
					config := client.ConsumerConfig{Subscriptions: []client.Subscription{c[i%2]}}
					s.connect().consume(config, func(ctx context.Context, m *client.Delivery) error {
						if m.Retries == 0 && string(m.Body) == "3" {
							return errHandler
						}
						return ledgers[i%2].handle(ctx, m)
					})
				}
				time.Sleep(10 * time.Second)
				for _, wanted := range c {
					for _, body := range numbered(0, 9) {
						s.sendMessage(client.Message{Topic: wanted.Topic, Tag: wanted.Tags, Body: []byte(body)})
					}
				}
				for i := range ledgers {
					s.equal(sorted(ledgers[i].seenAfter(30*time.Second)), numbered(0, 9))
				}
			})
		})
	}
}
