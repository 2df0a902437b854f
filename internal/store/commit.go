package store

import (
	"sync"
	"sync/atomic"

	"github.com/apogeemq/apogee/internal/nap"
)

// Commit is the outcome of one entry. A nil Commit has already succeeded.
//
// The entry is proposed as soon as somebody waits for it, and otherwise at the
// replica's next tick. So a caller with several changes makes them all first.
type Commit struct {
	wake   chan<- struct{}
	wanted atomic.Bool
	// signalled spares the replica a wake-up for each waiter.
	signalled atomic.Bool

	mu      sync.Mutex
	done    bool
	err     error
	waiters []func(error)
}

// Then calls f once the entry is synced and applied. An error means that the
// outcome is unknown. It may run on the replica's goroutine, and must not block.
func (c *Commit) Then(f func(error)) {
	if c == nil {
		f(nil)
		return
	}
	c.mu.Lock()
	if c.done {
		c.mu.Unlock()
		f(c.err)
		return
	}
	c.waiters = append(c.waiters, f)
	c.mu.Unlock()
	c.hurry()
}

// Observe is Then for a Commit of the open batch, but does not ask for it to be proposed.
func (c *Commit) Observe(f func(error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiters = append(c.waiters, f)
}

// Wait blocks until Then would call.
func (c *Commit) Wait() error {
	outcome := make(chan error, 1)
	c.Then(func(err error) { outcome <- err })
	return <-outcome
}

// ChangeAndWait is Change for a caller that has nothing to do until the commit.
func (s *Store) ChangeAndWait(decide func(*Draft) error) error {
	commit, err := s.Change(decide)
	if err != nil {
		return err
	}
	return commit.Wait()
}

func (c *Commit) hurry() {
	if c.wanted.Store(true); !c.signalled.Swap(true) {
		nap.Wake(c.wake)
	}
}

func (c *Commit) complete(err error) {
	c.mu.Lock()
	c.done, c.err = true, err
	waiters := c.waiters
	c.waiters = nil
	c.mu.Unlock()
	for _, f := range waiters {
		f(err)
	}
}
