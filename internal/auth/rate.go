package auth

import (
	"fmt"
	"sync"
	"time"
)

// burst is how far ahead of its rate an account may get.
const burst = time.Second

// usage has the times by which an account's sends are paid for. It outlasts changes of the account.
type usage struct {
	mu              sync.Mutex
	messages, bytes time.Time
}

// Charge counts a send against the rates of the account and its parent, or refuses it.
func (r Rights) Charge(messages, bytes int) error {
	own := r.entry
	if own.Role != RoleSub {
		return own.charge(messages, bytes)
	}
	// The sub-account's own comes first, so that a noisy one does not use up its parent's.
	if err := own.charge(messages, bytes); err != nil {
		return err
	}
	return r.directory.accounts[own.Parent()].charge(messages, bytes)
}

// charge lets a send of any size pass while there is credit, and those after it wait until it is paid for.
func (e *entry) charge(messages, bytes int) error {
	if e.Rate == (Rate{}) {
		return nil
	}
	u, now := e.usage, time.Now()
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case u.messages.Sub(now) >= burst:
		return fmt.Errorf("%w: account %s may send %d messages a second; send more slowly", ErrThrottled, e.Name, e.Rate.Messages)
	case u.bytes.Sub(now) >= burst:
		return fmt.Errorf("%w: account %s may send %d bytes a second; send more slowly", ErrThrottled, e.Name, e.Rate.Bytes)
	}
	pay(&u.messages, now, messages, e.Rate.Messages)
	pay(&u.bytes, now, bytes, e.Rate.Bytes)
	return nil
}

func pay(paid *time.Time, now time.Time, amount int, perSecond int64) {
	if perSecond == 0 {
		return
	}
	if paid.Before(now) {
		*paid = now
	}
	*paid = paid.Add(time.Duration(amount) * time.Second / time.Duration(perSecond))
}
