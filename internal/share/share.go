// Package share divides something scarce among accounts, so that none can starve another.
//
// An account may take more only while it holds less than four times what is left.
// One alone gets four fifths, a second four fifths of the rest, and so on. Nothing
// has to be set up, and a newcomer always finds some.
package share

import (
	"sync"
	"sync/atomic"
)

const greed = 4

// Allows reports whether an account that has held may take more, when all together have total.
func Allows(held, more, total, limit int64) bool {
	left := limit - total - more
	return left >= 0 && (held == 0 || held+more <= greed*left)
}

// Pool counts what each account holds. Only Limit need be set.
type Pool struct {
	Limit int64

	total   atomic.Int64
	holders sync.Map
}

// Holder is one account's part of a pool.
type Holder struct {
	pool *Pool
	// alone is the holder without an account, who has nobody to leave room for.
	alone bool
	held  atomic.Int64
}

// Of returns the holder for an account's name, which is empty where there are no accounts.
// The pool never forgets one, so the name must be that of a real account.
func (p *Pool) Of(account string) *Holder {
	h, known := p.holders.Load(account)
	if !known {
		h, _ = p.holders.LoadOrStore(account, &Holder{pool: p, alone: account == ""})
	}
	return h.(*Holder)
}

// Take reports whether the account has got n more, which it must then Return.
func (h *Holder) Take(n int64) bool {
	held, total := h.held.Add(n)-n, h.pool.total.Add(n)-n
	if h.alone {
		held = 0
	}
	allowed := Allows(held, n, total, h.pool.Limit)
	if !allowed {
		h.Return(n)
	}
	return allowed
}

// Return gives back what Take gave.
func (h *Holder) Return(n int64) {
	h.held.Add(-n)
	h.pool.total.Add(-n)
}
