package remoting

import (
	"cmp"
	"hash/maphash"
	"sync"
)

const (
	propertyCorrelation = "CORRELATION_ID"
	// maxAskers is how many of the latest requests are remembered at least.
	maxAskers = 1 << 16
)

var correlationSeed = maphash.MakeSeed()

// askers remembers which account sent which request. A reply names its requester by a client
// id, which anyone can claim, so it crosses to another account only if that one has asked.
type askers struct {
	mu           sync.Mutex
	newer, older map[uint64]string
}

// note lets the first account keep an id, since whoever may read a request could repeat it.
func (a *askers) note(correlation []byte, account string) {
	key := maphash.Bytes(correlationSeed, correlation)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.newer[key] != "" || a.older[key] != "" {
		return
	}
	if a.newer == nil || len(a.newer) >= maxAskers {
		a.newer, a.older = map[uint64]string{}, a.newer
	}
	a.newer[key] = account
}

// of returns the account that has sent a request, or nothing.
func (a *askers) of(correlation []byte) string {
	key := maphash.Bytes(correlationSeed, correlation)
	a.mu.Lock()
	defer a.mu.Unlock()
	return cmp.Or(a.newer[key], a.older[key])
}
