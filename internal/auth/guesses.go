package auth

import (
	"maps"
	"net/netip"
	"sync"
	"time"
)

const (
	// unguessableSize is that of a generated secret. Guesses at those are not held up, so nobody can lock them out.
	unguessableSize = 26
	// After freeGuesses wrong ones, a source has one a second.
	freeGuesses = 10
	// Past maxGuessers, the other sources count as one.
	maxGuessers = 64
	maxProven   = 4096
)

// guesses slows the search for an account's short secrets.
type guesses struct {
	mu sync.RWMutex
	// paid has the time by which each source's wrong guesses are paid for.
	paid map[netip.Prefix]time.Time
	// proven sources have known a secret. One stale client must not lock out the others behind its gateway.
	proven map[netip.Prefix]bool
}

// try is verify, but for a source that has guessed too often.
func (g *guesses) try(secret Secret, from netip.Addr, verify func(string) bool) bool {
	if len(secret) >= unguessableSize || from.IsLoopback() {
		return verify(string(secret))
	}
	source, _ := from.Prefix(min(from.BitLen(), 64)) // One host may have a whole /64. It cannot fail.
	now := time.Now()
	g.mu.RLock()
	proven, paid := g.proven[source], g.paid[g.payer(source)]
	g.mu.RUnlock()
	if proven {
		return verify(string(secret))
	}
	if paid.Sub(now) > (freeGuesses-1)*time.Second {
		return verifyNothing(verify)
	}
	right := verify(string(secret))
	g.note(source, now, right)
	return right
}

// verifyNothing takes as long as a wrong secret does.
func verifyNothing(verify func(string) bool) bool {
	verify("no key has this secret")
	return false
}

func (g *guesses) payer(source netip.Prefix) netip.Prefix {
	if _, known := g.paid[source]; known || len(g.paid) < maxGuessers {
		return source
	}
	return netip.Prefix{}
}

// note also charges the guesses that were made at once, so they gain nothing in the long run.
func (g *guesses) note(source netip.Prefix, now time.Time, right bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.paid == nil {
		g.paid, g.proven = map[netip.Prefix]time.Time{}, map[netip.Prefix]bool{}
	}
	if right {
		if len(g.proven) == maxProven {
			clear(g.proven)
		}
		g.proven[source] = true
		return
	}
	maps.DeleteFunc(g.paid, func(_ netip.Prefix, paid time.Time) bool { return paid.Before(now) })
	payer := g.payer(source)
	paid := g.paid[payer]
	pay(&paid, now, 1, 1)
	g.paid[payer] = paid
}
