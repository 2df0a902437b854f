package client

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

// shunFor is how long sends prefer other brokers after one has failed.
const shunFor = 3 * time.Second

// peer is a name server, or a broker's master or slave, at whichever address it is now.
type peer struct {
	client *Client
	name   string
	broker *broker // Nil for a name server.

	conn         atomic.Pointer[conn]
	shunnedUntil atomic.Pointer[time.Time]

	mu      sync.Mutex
	address string
}

// connect returns the connection, and opens one if need be. It does not block.
func (p *peer) connect() (*conn, error) {
	if c := p.conn.Load(); c != nil && !c.closed.Load() {
		return c, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.conn.Load(); c != nil && !c.closed.Load() {
		return c, nil
	}
	if p.address == "" {
		return nil, fmt.Errorf("%s is %w: the name servers know no master for it", p.name, ErrUnavailable)
	}
	c := newConn(p, p.address)
	if p.broker != nil {
		c.post(p.client.heartbeatRequest())
	}
	if !p.client.spawn(c.run) {
		return nil, ErrClosed
	}
	p.conn.Store(c)
	return c, nil
}

// moveTo reports whether the peer had another address before.
func (p *peer) moveTo(address string) (moved bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if address == p.address {
		return false
	}
	moved, p.address = p.address != "", address
	p.shunnedUntil.Store(nil)
	if old := p.conn.Swap(nil); old != nil {
		old.retire()
	}
	return moved
}

// suspect steers sends away, and asks the name servers whether there is a new master.
func (p *peer) suspect() {
	p.shunnedUntil.Store(new(time.Now().Add(shunFor)))
	if p.broker != nil {
		p.client.refreshSoon(*p.broker.seenIn.Load())
	}
}

func (p *peer) isShunned() bool {
	until := p.shunnedUntil.Load()
	if until != nil && time.Now().After(*until) {
		p.shunnedUntil.CompareAndSwap(until, nil)
		return false
	}
	return until != nil
}

func (p *peer) lost(c *conn) {
	if p.client.ctx.Err() != nil || p.conn.Load() != c {
		return
	}
	p.client.log.Debug("lost a connection", "server", p.name, "address", c.address, "error", context.Cause(c.ctx))
	p.suspect()
	if p.broker != nil && c.open.Load() {
		nap.Wake(p.client.brokerLost)
	}
}
