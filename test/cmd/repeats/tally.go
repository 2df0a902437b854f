package main

import "sync"

// tally follows numbered messages from their send to their handlers.
type tally struct {
	mu      sync.Mutex
	sent    int
	seen    map[int]bool
	missing map[int]bool // Acknowledged by the broker, and not handled so far.
	repeats int
}

func newTally() *tally { return &tally{seen: map[int]bool{}, missing: map[int]bool{}} }

func (t *tally) acknowledged(n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sent++; !t.seen[n] {
		t.missing[n] = true
	}
}

func (t *tally) handled(n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seen[n] {
		t.repeats++
	}
	t.seen[n] = true
	delete(t.missing, n)
}

func (t *tally) counts() (sent, repeats, missing int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sent, t.repeats, len(t.missing)
}
