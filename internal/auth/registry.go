package auth

import (
	"maps"
	"sync"
	"sync/atomic"
)

// Registry holds the current directory. Its zero value has no accounts.
type Registry struct {
	current atomic.Pointer[Directory]
	// stale spares a replay of many changes from making a directory for each.
	stale atomic.Bool

	// building is apart from mu, so that a long run of changes does not wait for a directory after each.
	building sync.Mutex

	mu      sync.Mutex
	changes uint64
	entries map[string]*entry
	changed chan struct{}
}

// Current returns the accounts as they are now.
func (r *Registry) Current() *Directory {
	if r.stale.Load() {
		r.rebuild()
	}
	return r.current.Load()
}

func (r *Registry) rebuild() {
	r.building.Lock()
	defer r.building.Unlock()
	if !r.stale.Load() {
		return
	}
	r.mu.Lock()
	entries, changes := maps.Clone(r.entries), r.changes
	r.mu.Unlock()
	r.current.Store(directoryOf(entries))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stale.Store(r.changes != changes)
}

// Put adds or replaces an account.
func (r *Registry) Put(a Account) {
	r.change(func() {
		used := new(usage)
		if old := r.entries[a.Name]; old != nil && old.Rate == a.Rate {
			used = old.usage
		}
		r.entries[a.Name] = newEntry(a, used)
	})
}

// Remove forgets an account.
func (r *Registry) Remove(name string) { r.change(func() { delete(r.entries, name) }) }

func (r *Registry) change(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries == nil {
		r.entries = map[string]*entry{}
	}
	do()
	r.changes++
	if r.stale.Store(true); r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// Changed returns a channel that is closed at the next change.
func (r *Registry) Changed() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return r.changed
}
