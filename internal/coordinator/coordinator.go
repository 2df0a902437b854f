// Package coordinator runs Kafka's consumer groups on the store.
//
// Each request moves a group's state machine inside Store.Change, and what it has
// changed goes into the same entry as the offsets that it lets through. No answer
// leaves before that entry is durable. So a new leader knows each generation and
// member that a client has heard of, and fences just as the last one would have.
//
// The offsets are the rows that RocketMQ's groups use. Permissions are the caller's to check.
package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/metrics"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/rebalance"
	"github.com/apogeemq/apogee/internal/share"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	// maxMemory bounds the sizes of all groups together. Accounts share it.
	maxMemory = 128 << 20
	// finestTick keeps thousands of groups from being looked through for each one's deadline.
	finestTick = 25 * time.Millisecond
)

// The refusals, beside those of package rebalance and of the Host.
var (
	ErrOtherKind  = errors.New("a group has Kafka members or RocketMQ members, not both")
	ErrNotEmpty   = errors.New("the group has members")
	ErrSubscribed = errors.New("the group's members subscribe to the topic")
	ErrNoQueue    = errors.New("no such topic or partition")
	ErrTooMuch    = errors.New("the commits' metadata is too large for one answer; ask for fewer partitions")
	ErrNoteSize   = fmt.Errorf("a commit's metadata has %d bytes at most", maxNoteSize)
)

// Host is what the broker decides for groups of every kind. Its methods may not call the Coordinator.
type Host interface {
	// Ensure creates a group that does not exist. Keep also has it outlast its members.
	Ensure(d *store.Draft, group string) error
	Keep(d *store.Draft, group string) error
	// Route fails for a topic that neither exists nor would be made by its first send.
	Route(topic string) (store.TopicConfig, error)
	// IsHalted reports whether an operator has stopped a group.
	IsHalted(group string) bool
	// HasOthers reports whether RocketMQ's clients are members of a group.
	HasOthers(group string) bool
	// SharerOf names whose share a group counts against, or nobody if there are no accounts.
	SharerOf(group string) string
	// Commit stores an offset in a client's name. If it is the group's first there, the group may have read on from start.
	Commit(d *store.Draft, group string, t *store.DraftTopic, queue int32, start, offset int64, by string) error
}

// Coordinator is safe for concurrent use. A client may be told an outcome, even a
// refusal, only once the Commit that comes with it has succeeded. Requests fail with
// store.ErrReadOnly where this replica does not lead.
type Coordinator struct {
	store   *store.Store
	host    Host
	metrics *metrics.Set
	wake    chan struct{}

	// mu is taken inside the draft's lock, or alone for reading.
	mu     sync.Mutex
	loaded bool
	// groups has each one with members, for one epoch. The others are read when they are needed.
	groups map[string]*group
	held   map[string]int // Bytes, by sharer.
	total  int
	// answers wait for the commit of the present change.
	answers []func(unknown error)
	alarm   time.Time
	seats   seats
	// unclaimed outlasts an epoch, since a fetch may come before the groups are read.
	unclaimed unclaimed
}

type group struct {
	*rebalance.Group
	name, sharer string
	counted      int
}

// New returns a coordinator. Run must be called for time to have any effect.
func New(s *store.Store, host Host, figures *metrics.Set) *Coordinator {
	return &Coordinator{store: s, host: host, metrics: figures, wake: make(chan struct{}, 1), unclaimed: unclaimed{}}
}

// step runs decide on a group and saves it. Decide's refusal comes with the commit
// too, since it may rest on a change that is not durable yet.
func (c *Coordinator) step(name string, decide func(*store.Draft, *group, time.Time) error) (*store.Commit, error) {
	if err := naming.CheckAnyGroup(name); err != nil {
		return nil, err
	}
	var answers []func(error)
	var refusal error
	commit, failure := c.store.Change(func(d *store.Draft) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		g, err := c.open(d, name)
		if err != nil {
			return err
		}
		now := time.Now()
		g.SetPaused(now, c.host.IsHalted(name))
		refusal = decide(d, g, now)
		answers, c.answers = c.answers, nil
		return c.save(d, g)
	})
	if len(answers) == 0 {
		return commit, cmp.Or(failure, refusal)
	}
	commit.Then(func(unknown error) {
		if unknown != nil {
			// The client asks again, wherever the leader now is.
			unknown = fmt.Errorf("%w: %w", store.ErrReadOnly, unknown)
		}
		for _, answer := range answers {
			answer(cmp.Or(failure, unknown))
		}
	})
	return commit, cmp.Or(failure, refusal)
}

func (c *Coordinator) roomFor(g *group) rebalance.Room {
	return func(more int) bool {
		held := c.held[g.sharer]
		if g.sharer == "" {
			held = 0
		}
		return share.Allows(int64(held), int64(more), int64(c.total), maxMemory)
	}
}

// account counts a group's size, and keeps it in memory for as long as time matters to it.
func (c *Coordinator) account(g *group) {
	grown := g.Size() - g.counted
	g.counted, c.total = g.counted+grown, c.total+grown
	if c.held[g.sharer] += grown; c.held[g.sharer] == 0 {
		delete(c.held, g.sharer)
	}
	if g.Size() == 0 {
		delete(c.groups, g.name)
		return
	}
	if c.groups[g.name] = g; c.alarm.IsZero() || g.Due().Before(c.alarm) {
		c.alarm = g.Due()
		nap.Wake(c.wake)
	}
}

// Run ends sessions and rounds when they are due, until ctx ends. It is called anew
// each time this replica takes the lead.
func (c *Coordinator) Run(ctx context.Context, complain func(error)) {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.abandon()
	}()
	for {
		if err := c.tick(); err != nil {
			complain(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-c.wake:
		case <-c.nextAlarm():
		}
	}
}

func (c *Coordinator) nextAlarm() <-chan time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.alarm = time.Time{}
	for _, g := range c.groups {
		if c.alarm.IsZero() || g.Due().Before(c.alarm) {
			c.alarm = g.Due()
		}
	}
	if c.alarm.IsZero() {
		return nil
	}
	return time.After(max(time.Until(c.alarm), finestTick))
}

func (c *Coordinator) tick() error {
	_, err := c.store.Change(func(d *store.Draft) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.load(d)
	})
	if err != nil {
		return err
	}
	var due []string
	c.mu.Lock()
	now := time.Now()
	for name, g := range c.groups {
		if !now.Before(g.Due()) {
			due = append(due, name)
		}
	}
	c.mu.Unlock()
	var failures error
	for _, name := range due {
		_, err := c.step(name, func(_ *store.Draft, g *group, now time.Time) error {
			g.Tick(now)
			return nil
		})
		failures = errors.Join(failures, err)
	}
	return failures
}

// abandon sends the clients that wait to look for the leader.
func (c *Coordinator) abandon() {
	for _, g := range c.groups {
		g.Abandon(time.Now(), store.ErrReadOnly)
	}
	for _, answer := range c.answers {
		answer(store.ErrReadOnly)
	}
	c.answers = nil
}
