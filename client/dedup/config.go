package dedup

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/apogeemq/apogee/client"
)

const (
	defaultLease = 30 * time.Second
	minLease     = time.Second
)

// ErrWindowTooSmall refuses a store that would forget a batch before it can come again.
var ErrWindowTooSmall = errors.New("dedup: the window is too small")

// Config holds a guard's settings. Its zero value remembers the last 1,000 ids in memory.
type Config struct {
	Store Store
	// By is [ByID] unless set.
	By Identity
	// Scope names who is to handle each message once: the consumer's group, unless set.
	// Each member of a broadcast group needs one of its own, as do groups of the same
	// name in namespaces or clusters that share a store.
	Scope string
	// Lease is how long a member that has died keeps others from its messages: 30 s
	// unless set. It does not limit a handler, whose claim is renewed while it runs.
	Lease time.Duration
	// OnRepeat is called for each message that [Guard.Wrap] skips, on the handler's goroutine.
	OnRepeat func(*client.Delivery)
	// Log hears when the store goes down and comes back. It is [slog.Default] unless set.
	Log *slog.Logger
}

// ForConsumer returns a guard for a handler consumer with these settings. The store's
// window must hold a message for each worker, and outlast the handler's time-out.
func ForConsumer(consumer client.ConsumerConfig, config Config) (*Guard, error) {
	if consumer.Broadcast && config.Scope == "" {
		return nil, errors.New("dedup: members of a broadcast group would take each other's messages for repeats; give each its own Scope")
	}
	consumer = consumer.WithDefaults()
	return newGuard(config, consumer.Group, batch{Window{consumer.Workers, consumer.Timeout}, "Workers", "Timeout"})
}

// ForPoller returns a guard for a poll consumer. The store's window must hold the
// records of one poll, and outlast the longest gap between polls.
func ForPoller(poller *client.Poller, config Config) (*Guard, error) {
	c := poller.Config()
	return newGuard(config, c.Group, batch{Window{c.MaxPollRecords, c.MaxPollInterval}, "MaxPollRecords", "MaxPollInterval"})
}

// batch is the work that a consumer takes on at once, and the settings that say so.
type batch struct {
	Window
	countSetting, timeSetting string
}

func (b batch) fits(w Window) error {
	switch {
	case w.Count != 0 && w.Count < b.Count:
		return fmt.Errorf("%w: it holds %d ids, and a batch has up to %d; enlarge it, or lower %s", ErrWindowTooSmall, w.Count, b.Count, b.countSetting)
	case w.Time != 0 && w.Time < b.Time:
		return fmt.Errorf("%w: it lasts %v, and a batch may take %v; lengthen it, or lower %s", ErrWindowTooSmall, w.Time, b.Time, b.timeSetting)
	}
	return nil
}

func newGuard(c Config, group string, b batch) (*Guard, error) {
	if c.Store == nil {
		c.Store = NewMemory(DefaultCount)
	}
	if c.By == nil {
		c.By = ByID
	}
	if c.OnRepeat == nil {
		c.OnRepeat = func(*client.Delivery) {}
	}
	c.Scope, c.Lease, c.Log = cmp.Or(c.Scope, group), cmp.Or(c.Lease, defaultLease), cmp.Or(c.Log, slog.Default())
	if c.Lease < minLease {
		return nil, fmt.Errorf("dedup: a lease of %v would run out before it is renewed; give %v or more", c.Lease, minLease)
	}
	if err := b.fits(c.Store.Window()); err != nil {
		return nil, err
	}
	return &Guard{config: c, patience: min(c.Lease/beatsPerLease, b.Time/2), unconfirmed: map[Key]struct{}{}}, nil
}
