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

	guesses guesses
}

// Charge counts a send against the rates of the account and its parent, or refuses it and counts nothing.
func (r Rights) Charge(messages, bytes int) error {
	return charge(r.standing.holder, r.standing.parent, messages, bytes)
}

// charge lets a send of any size pass while there is credit, and those after it wait until it is paid for.
func charge(e, above *entry, messages, bytes int) error {
	if e == nil {
		return nil
	}
	if e.Rate == (Rate{}) {
		return charge(above, nil, messages, bytes)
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
	if err := charge(above, nil, messages, bytes); err != nil {
		return err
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
