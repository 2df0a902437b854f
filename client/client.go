package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
)

// Client is a set of connections to one cluster, shared by all the sends and
// consumers that use it. It is safe for concurrent use, and a program needs only one.
type Client struct {
	config
	wireGroup string // The producer group with its namespace.

	nameServers nameServers
	routes      routes
	members     members
	brokerLost  chan struct{}
	chunks      sync.Pool // Of the connections' outboxes.
	codecs      codecs

	ids      idSource
	sends    sync.Pool
	lanes    lanes
	pending  pending
	requests requests
	checks   chan struct{} // One for each running checker.
	tracer   *tracer

	closing  atomic.Bool
	close    func() error
	ctx      context.Context // Ends when Close has flushed.
	cancel   context.CancelCauseFunc
	spawning sync.RWMutex
	running  sync.WaitGroup
}

// New returns a client of the cluster with these name servers: one host:port, or
// several separated by commas or semicolons. It connects when it first needs to,
// so an error is always one of configuration.
func New(nameServers string, options ...Option) (*Client, error) {
	c := &Client{config: defaultConfig(), brokerLost: make(chan struct{}, 1), checks: make(chan struct{}, maxChecks)}
	for _, option := range options {
		option(&c.config)
	}
	if err := errors.Join(c.check(), c.nameServers.init(c, nameServers)); err != nil {
		return nil, err
	}
	if c.id == "" {
		host, _ := os.Hostname() // The rest is unique without it.
		c.id = fmt.Sprintf("%s@%d#%s", host, os.Getpid(), rand.Text()[:10])
	}
	c.wireGroup = c.qualify(c.producerGroup)
	c.routes.topics, c.routes.brokers, c.members.byGroup = map[string]*topicState{}, map[string]*broker{}, map[string]*member{}
	c.describeMembers()
	c.lanes.waiting, c.lanes.outside = map[laneKey][]*outgoing{}, map[*outgoing]bool{}
	c.ids.init()
	c.pending.init(c.maxPending, c.maxPendingBytes)
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.close = sync.OnceValue(c.shutDown)
	if c.traceTopic != "" {
		c.tracer = startTracer(c)
		c.hooks = append(c.hooks, c.tracer.hooks())
	}
	c.spawn(c.upkeep)
	c.spawn(c.reconnect)
	c.spawn(c.runCallbacks)
	return c, nil
}

// ID returns the name by which brokers know this client.
func (c *Client) ID() string { return c.id }

// Close closes the client's consumers, waits for the asynchronous sends and their
// callbacks, sends the last trace records, and ends every goroutine but that of a
// handler which ignores its context. Synchronous calls that still run fail with
// [ErrClosed]. It must not be called from a callback, handler, checker or hook.
func (c *Client) Close() error { return c.close() }

func (c *Client) shutDown() error {
	c.closing.Store(true)
	// Consumers go first, as their handlers may still send.
	err := allAtOnce(c.members.all(), func(m *member) error { return m.close() })
	c.pending.close()
	if c.tracer != nil {
		c.tracer.close()
	}
	c.spawning.Lock()
	c.cancel(ErrClosed)
	c.spawning.Unlock()
	c.running.Wait()
	return err
}

// spawn runs f in a goroutine that Close waits for, unless c.ctx has ended.
func (c *Client) spawn(f func()) (started bool) {
	c.spawning.RLock()
	defer c.spawning.RUnlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.running.Go(f)
	return true
}
