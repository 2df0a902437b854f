package remoting

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/wire"
)

// maxPopsPerConnection bounds its receives and questions that are under way, each in
// a goroutine, and the groups that they are for.
const maxPopsPerConnection = 4096

// popWeight is what each counts among all that is held, where a pull counts 1.
const popWeight = 4

// pops is what a session keeps for per-message consumers.
type pops struct {
	mu       sync.Mutex
	clientID string // As of the last heartbeat.
	groups   map[string]popGroup
	underWay int
	running  sync.WaitGroup
	ended    bool
}

// popGroup lasts until the client leaves the group.
type popGroup struct {
	ctx   context.Context
	leave context.CancelFunc
}

// popClient names the connection as a member. After a restart its heartbeat may be 30 s away.
func (s *session) popClient() string {
	s.pops.mu.Lock()
	defer s.pops.mu.Unlock()
	return cmp.Or(s.pops.clientID, s.conn.Remote.String())
}

// inBackground answers a request about a group with what a goroutine makes of it.
func (s *session) inBackground(request wire.Header, group string, serve func(context.Context) result) error {
	if err := naming.CheckGroup(group); err != nil {
		return err
	}
	p := &s.pops
	p.mu.Lock()
	defer p.mu.Unlock()
	g, known := p.groups[group]
	holder := s.holds.Of(s.conn.Account())
	switch {
	case p.ended:
		return broker.ErrUnavailable
	case p.underWay >= maxPopsPerConnection || !known && len(p.groups) >= maxPopsPerConnection || !holder.Take(popWeight):
		s.broker.Metrics().Refused("held-polls")
		return fmt.Errorf("%w: a connection may have %d receives waiting, for as many groups, and an account its share of all; use fewer", broker.ErrLimit, maxPopsPerConnection)
	case !known:
		if p.groups == nil {
			p.groups = map[string]popGroup{}
		}
		g.ctx, g.leave = context.WithCancel(context.Background())
		p.groups[group] = g
	}
	p.underWay++
	request.Remark = ""
	answer := s.answerLater(request)
	p.running.Go(func() {
		r := serve(g.ctx)
		p.mu.Lock()
		p.underWay--
		p.mu.Unlock()
		holder.Return(popWeight)
		answer(r)
	})
	return nil
}

// notePops takes note of a heartbeat. A client that has been told to pull subscribes to
// the topic in which RocketMQ would keep its earlier retries. There is none here.
func (s *session) notePops(clientID string, consumers []consumerData) {
	for i := range consumers {
		c := &consumers[i]
		c.Subscriptions = slices.DeleteFunc(c.Subscriptions, func(sub subscriptionData) bool { return isPopRetryTopic(c.Group, sub.Topic) })
	}
	before := s.popClient()
	s.pops.mu.Lock()
	defer s.pops.mu.Unlock()
	if s.pops.clientID = clientID; clientID != before {
		for group := range s.pops.groups {
			s.broker.Dispatcher().Leave(group, before)
		}
	}
}

// leavePops ends the receives for a group.
func (s *session) leavePops(group string) {
	client := s.popClient()
	s.pops.mu.Lock()
	defer s.pops.mu.Unlock()
	if g, known := s.pops.groups[group]; known {
		g.leave()
		delete(s.pops.groups, group)
		s.broker.Dispatcher().Leave(group, client)
	}
}

// endPops has all receives answered, and takes no more.
func (s *session) endPops() {
	s.pops.mu.Lock()
	s.pops.ended = true
	groups := slices.Collect(maps.Keys(s.pops.groups))
	s.pops.mu.Unlock()
	for _, group := range groups {
		s.leavePops(group)
	}
	s.pops.running.Wait()
}
