package client

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/wire"
)

const upkeepEvery = 30 * time.Second

// Connect fetches the topics' routes and introduces the client to their brokers.
// Sending does so by itself. Call it to find a wrong address early, or so that a
// client with a [Checker] is asked about transactions before it has sent any.
func (c *Client) Connect(ctx context.Context, topics ...string) error {
	for _, topic := range topics {
		topic, err := c.wireTopic(topic)
		if err == nil {
			_, err = c.refresh(ctx, topic)
		}
		if err != nil {
			return err
		}
	}
	if len(topics) == 0 {
		if _, err := c.refresh(ctx, templateTopic); !errors.Is(err, ErrNoTopic) && err != nil {
			return err
		}
	}
	return c.heartbeat(ctx)
}

func (c *Client) heartbeatRequest() request {
	return request{code: wire.Heartbeat, slaveOK: true, latest: &c.members.heartbeat}
}

// heartbeat reaches every broker of every known route, and waits for their answers.
func (c *Client) heartbeat(ctx context.Context) error {
	return c.eachBroker(func(p *peer) error {
		_, err := p.call(ctx, c.heartbeatRequest())
		return err
	})
}

func (c *Client) eachBroker(do func(*peer) error) error {
	return allAtOnce(slices.Collect(maps.Values(c.routes.inUse())), func(b *broker) error { return do(b.reader()) })
}

// upkeep refreshes routes and sends heartbeats.
func (c *Client) upkeep() {
	for nap.For(c.ctx, upkeepEvery) == nil {
		for _, m := range c.members.all() {
			for _, topic := range m.topics {
				c.routes.known(topic)
			}
		}
		// A checker stays within its brokers' reach however long ago it sent.
		for _, topic := range c.routes.age(c.checker != nil) {
			c.refreshSoon(topic)
		}
		if err := c.heartbeat(c.ctx); err != nil {
			c.log.Debug("a heartbeat failed", "error", err)
		}
	}
}

// reconnect finds the brokers again after a loss, for a client that they must
// be able to call: one with consumers, a checker or open requests.
func (c *Client) reconnect() {
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.brokerLost:
		}
		for failures := 1; c.isCalledBack(); failures++ {
			var missing, found atomic.Bool
			_ = c.eachBroker(func(p *peer) error {
				if conn := p.conn.Load(); conn == nil || conn.closed.Load() || !conn.open.Load() {
					if _, err := p.call(c.ctx, c.heartbeatRequest()); err != nil {
						missing.Store(true)
					} else {
						found.Store(true)
					}
				}
				return nil
			})
			if found.Load() || failures == 1 {
				c.members.notify("")
			}
			if nap.For(c.ctx, callPauses.after(failures)) != nil || !missing.Load() {
				break
			}
		}
	}
}

func (c *Client) isCalledBack() bool {
	return c.checker != nil || len(c.members.all()) > 0 || c.requests.any()
}
