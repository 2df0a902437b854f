package dedup

import (
	"context"
	"sync"
	"time"
)

// DefaultCount is the window of a store in memory.
const DefaultCount = 1000

// Memory is a [Store] for one process, and forgets all when that ends. It stops the
// repeats that come back to the same process, but not those after a crash.
type Memory struct {
	count int

	mu      sync.Mutex
	claims  map[Key]lease // Each is confirmed or released when its handler returns.
	handled map[Key]struct{}
	order   []Key // A ring of the handled keys.
	oldest  int
}

type lease struct {
	owner Owner
	until time.Time
}

// NewMemory returns a store that remembers the last count keys, or [DefaultCount] for 0.
func NewMemory(count int) *Memory {
	if count == 0 {
		count = DefaultCount
	}
	return &Memory{count: count, claims: map[Key]lease{}, handled: map[Key]struct{}{}}
}

// Window implements [Store].
func (s *Memory) Window() Window { return Window{Count: s.count} }

// Claim implements [Store].
func (s *Memory) Claim(_ context.Context, key Key, owner Owner, length time.Duration) (Verdict, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, handled := s.handled[key]; handled {
		return Handled, nil
	}
	now := time.Now()
	if held := s.claims[key]; held.owner != owner && now.Before(held.until) {
		return Taken, nil
	}
	s.claims[key] = lease{owner, now.Add(length)}
	return Granted, nil
}

// Confirm implements [Store].
func (s *Memory) Confirm(_ context.Context, key Key) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.claims, key)
	if _, handled := s.handled[key]; handled {
		return nil
	}
	s.handled[key] = struct{}{}
	if len(s.order) < s.count {
		s.order = append(s.order, key)
		return nil
	}
	delete(s.handled, s.order[s.oldest])
	s.order[s.oldest], s.oldest = key, (s.oldest+1)%s.count
	return nil
}

// Release implements [Store].
func (s *Memory) Release(_ context.Context, key Key, owner Owner) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.claims[key].owner == owner {
		delete(s.claims, key)
	}
	return nil
}
