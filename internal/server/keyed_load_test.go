package server_test

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

const (
	routeRefresh = 30 * time.Second
	loadKeys     = 24
)

// keyedLoad follows the rules of stock clients: producers that take a key modulo the
// queues and send again until it is taken, and a consumer that lags and commits
// every 5 s. Each fetches the route every 30 s, at a moment of its own.
type keyedLoad struct {
	*masters
	stop func()

	mu              sync.Mutex
	sent, consumed  [loadKeys]int
	overtaken, read int
	refused         int
}

// routed is one client's route and connections.
type routed struct {
	*masters
	route route
	next  time.Time
	conns map[string]*conn
}

func (m *masters) newRouted(phase time.Duration) *routed {
	return &routed{m, m.routeAt(nameServers[0], topic), time.Now().Add(phase), map[string]*conn{}}
}

func (r *routed) refresh() {
	if !time.Now().Before(r.next) {
		r.route, r.next = r.routeAt(nameServers[0], topic), r.next.Add(routeRefresh)
	}
}

func (r *routed) call(q routedQueue, request request) frame {
	address := r.route.master(q.broker)
	if r.conns[address] == nil {
		r.conns[address] = r.dial(netip.MustParseAddrPort(address))
	}
	return <-r.conns[address].start(request.with("queueId", q.id).with("e", q.id))
}

func (m *masters) startKeyedLoad(phases ...time.Duration) *keyedLoad {
	ctx, cancel := context.WithCancel(m.Context())
	var running sync.WaitGroup
	t := &keyedLoad{masters: m}
	t.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
	})
	var producers []*routed
	for _, phase := range phases {
		producers = append(producers, m.newRouted(phase))
	}
	consumer, offsets := m.newRouted(routeRefresh/2), map[routedQueue]int64{}
	running.Go(func() {
		for round := 0; ctx.Err() == nil; round++ {
			t.produce(producers, round)
			time.Sleep(2 * time.Second)
		}
	})
	running.Go(func() {
		for ctx.Err() == nil {
			time.Sleep(5 * time.Second)
			t.consume(consumer, offsets)
		}
		time.Sleep(routeRefresh)
		t.consume(consumer, offsets)
	})
	time.Sleep(7 * time.Second)
	return t
}

// produce sends each key's next message, from another producer than the last.
func (t *keyedLoad) produce(producers []*routed, round int) {
	for key := range loadKeys {
		p := producers[(key+round)%len(producers)]
		p.refresh()
		queues := queuesOf(p.route.writable())
		reply := p.call(queues[key%len(queues)], send(fmt.Sprint(key, " ", t.sent[key])))
		t.mu.Lock()
		if reply.Code == wire.Success {
			t.sent[key]++
		} else {
			t.refused++
		}
		t.mu.Unlock()
	}
}

// consume takes whole queues one after another, as nothing orders them among each other.
func (t *keyedLoad) consume(c *routed, offsets map[routedQueue]int64) {
	c.refresh()
	for _, q := range queuesOf(c.route.readable()) {
		for {
			reply := c.call(q, pull(offsets[q]))
			if reply.Code != wire.Success {
				break
			}
			for _, m := range reply.messages() {
				var key, number int
				_, _ = fmt.Sscan(string(m.Body()), &key, &number)
				if t.read++; number != t.consumed[key] {
					t.overtaken++
				}
				t.consumed[key] = number + 1
			}
			offsets[q] = reply.number("nextBeginOffset")
		}
		c.call(q, commit(offsets[q]))
	}
}

// finish lets traffic go on under whatever has changed, and checks that all was read.
func (t *keyedLoad) finish() {
	t.Helper()
	t.mu.Lock()
	before := t.sent
	t.mu.Unlock()
	time.Sleep(routeRefresh + 5*time.Second)
	t.stop()
	total := 0
	for key, sent := range t.sent {
		if total += sent; sent < before[key]+10 {
			t.Fatalf("key %d has got only %d messages through since", key, sent-before[key])
		}
	}
	equal(t, "messages read", t.read, total)
}
