// Package dispatch hands out a group's messages one by one, which RocketMQ calls POP and
// which is the only way that gRPC's clients consume.
//
// Package pop keeps track of who has which message. This one runs that on the store: it
// reads, waits, and logs each delivery before a consumer hears of it. A receive starts in
// receive.go, plans and reads in round.go, and gives out in take.go. What consumers
// answer is in claims.go. Permissions are the caller's to check.
package dispatch

import (
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/history"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/metrics"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/store"
)

// Host is what the broker decides for groups of every kind. Its methods may not call the Dispatcher.
type Host interface {
	// Route fails for a topic that neither exists nor would be made by its first send.
	Route(topic string) (store.TopicConfig, error)
	// Settings returns those of a group, or the default ones.
	Settings(group string) store.Group
	// MayRead is Settings, unless the group or the topic is switched off.
	MayRead(d *store.Draft, group, topic string) (store.Group, error)
	// MayJoin refuses a group whose members cannot share it.
	MayJoin(d *store.Draft, group string) error
	// Ensure creates a group that does not exist.
	Ensure(d *store.Draft, group string) error
	// DeadLetter and Retry store the copy of a failed message, unless an earlier one still waits.
	DeadLetter(d *store.Draft, group string, m message.Message) error
	Retry(d *store.Draft, group string, m message.Message, due int64) error
}

// Config is what a dispatcher shares with the rest of the broker.
type Config struct {
	Sharer   pop.Sharer
	DiskFull func() bool
	History  *history.Writer
	Clock    env.Clock
	Log      *slog.Logger
	Metrics  *metrics.Set
}

// Dispatcher is safe for concurrent use. Its changes fail with store.ErrReadOnly where
// this replica does not lead.
type Dispatcher struct {
	store    *store.Store
	host     Host
	config   Config
	members  pop.Members
	turns    turns
	warnings rate.Sometimes

	// The draft's lock guards these, which hold for one epoch.
	groups map[string]*consumerGroup
	open   openCounts
}

// New returns a dispatcher. A leader must call Tick once a second.
func New(s *store.Store, host Host, config Config) *Dispatcher {
	return &Dispatcher{store: s, host: host, config: config, warnings: rate.Sometimes{First: 10, Interval: time.Minute}}
}

// change is Store.Change for what must be logged. A slave that stands in could
// only keep it in memory, and acknowledged messages would come back.
func (p *Dispatcher) change(decide func(*store.Draft) error) (*store.Commit, error) {
	return p.store.Change(func(d *store.Draft) error {
		if !d.Leads() {
			return store.ErrReadOnly
		}
		return decide(d)
	})
}
