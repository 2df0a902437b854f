package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

const (
	// lookupGap is the least time between two lookups of one topic.
	lookupGap = 50 * time.Millisecond
	// forgetAfter is how many rounds of upkeep an unused topic is remembered for.
	forgetAfter = 20
)

// routes is what the client knows of topics, by their names on the wire, and of brokers.
type routes struct {
	mu      sync.RWMutex
	topics  map[string]*topicState
	brokers map[string]*broker
}

type topicState struct {
	route      atomic.Pointer[route]
	idleRounds atomic.Int32
	// Under routes.mu: the lookup that has yet to ask, and whether one is at work.
	next    *lookup
	looking bool
}

type lookup struct {
	done chan struct{}
	err  error
}

func (r *routes) broker(name string) *broker {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.brokers[name]
}

// known returns the last route of a topic, or nil.
func (r *routes) known(topic string) *route {
	r.mu.RLock()
	t := r.topics[topic]
	r.mu.RUnlock()
	if t == nil {
		return nil
	}
	if t.idleRounds.Load() != 0 {
		t.idleRounds.Store(0)
	}
	return t.route.Load()
}

// route returns the queues of a topic that exists, by its name on the wire. It
// asks the name servers only if it knows none.
func (c *Client) route(ctx context.Context, topic string) (*route, error) {
	r := c.routes.known(topic)
	if r == nil || r.template {
		var err error
		if r, err = c.refresh(ctx, topic); err != nil {
			return nil, err
		}
	}
	if r.template {
		return nil, fmt.Errorf("%w: %q; create it or send to it", ErrNoTopic, topic)
	}
	return r, nil
}

// refresh waits for a lookup that begins after the call.
func (c *Client) refresh(ctx context.Context, topic string) (*route, error) {
	t, l := c.refreshSoon(topic)
	select {
	case <-l.done:
		return t.route.Load(), l.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-c.ctx.Done():
		return nil, ErrClosed
	}
}

// refreshSoon does not block. Callers share a lookup.
func (c *Client) refreshSoon(topic string) (*topicState, *lookup) {
	c.routes.mu.Lock()
	defer c.routes.mu.Unlock()
	t := c.routes.topics[topic]
	if t == nil {
		t = new(topicState)
		c.routes.topics[topic] = t
	}
	if t.next == nil {
		t.next = &lookup{done: make(chan struct{})}
	}
	if !t.looking {
		t.looking = c.spawn(func() { c.runLookups(topic, t) })
	}
	return t, t.next
}

func (c *Client) runLookups(topic string, t *topicState) {
	for {
		c.routes.mu.Lock()
		l := t.next
		t.next, t.looking = nil, l != nil
		c.routes.mu.Unlock()
		if l == nil {
			return
		}
		l.err = c.lookUp(topic, t)
		close(l.done)
		_ = nap.For(c.ctx, lookupGap)
	}
}

// lookUp keeps the old route if it fails: brokers outlive their name servers.
func (c *Client) lookUp(topic string, t *topicState) error {
	old := t.route.Load()
	data, err := c.nameServers.route(c.ctx, topic)
	template := errors.Is(err, ErrNoTopic) && (old == nil || old.template)
	if template {
		if data, err = c.nameServers.route(c.ctx, templateTopic); errors.Is(err, ErrNoTopic) {
			err = fmt.Errorf("%w: %q, and no broker creates topics on first use; create it", ErrNoTopic, topic)
		}
	}
	if err != nil {
		return err
	}
	r, moved := newRoute(c.unqualify(topic), data, template, old), false
	for _, b := range data.Brokers {
		r.listed[b.Name] = c.noteBroker(b.Name, topic)
		moved = r.listed[b.Name].update(topic, b.Addresses) || moved
	}
	for _, q := range slices.Concat(r.read, r.ordered, r.write) {
		if r.brokers[q.Broker] == nil {
			r.brokers[q.Broker] = c.noteBroker(q.Broker, topic)
		}
	}
	t.route.Store(r)
	if moved {
		nap.Wake(c.brokerLost)
	}
	if old != nil && !slices.Equal(old.read, r.read) {
		c.members.notify("")
	}
	return nil
}

func (c *Client) noteBroker(name, topic string) *broker {
	c.routes.mu.Lock()
	defer c.routes.mu.Unlock()
	b := c.routes.brokers[name]
	if b == nil {
		b = newBroker(c, name)
		b.seenIn.Store(&topic)
		c.routes.brokers[name] = b
	}
	return b
}

// inUse returns the brokers of the topics that the client remembers.
func (r *routes) inUse() map[string]*broker {
	r.mu.RLock()
	defer r.mu.RUnlock()
	brokers := map[string]*broker{}
	for _, t := range r.topics {
		if known := t.route.Load(); known != nil {
			maps.Copy(brokers, known.listed)
		}
	}
	return brokers
}

// age forgets the topics that have long been unused, and returns the rest.
func (r *routes) age(keepRouted bool) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.topics, func(_ string, t *topicState) bool {
		return t.idleRounds.Add(1) > forgetAfter && !t.looking && (!keepRouted || t.route.Load() == nil)
	})
	return slices.Collect(maps.Keys(r.topics))
}
