package remoting

import (
	"hash/maphash"
	"slices"
	"sync"
)

const (
	propertyCorrelation = "CORRELATION_ID"
	// maxAskers is how many of the latest requests are remembered at most.
	maxAskers = 1 << 17
)

var correlationSeed = maphash.MakeSeed()

// askers remembers which account sent which request. A reply names its requester by a client
// id, which anyone can claim, so it crosses to another account only if that one has asked.
type askers struct {
	mu       sync.Mutex
	accounts map[uint64]string
	byTenant map[string][]uint64 // Oldest first.
}

// note lets the first account keep an id, since whoever may read a request could repeat it.
func (a *askers) note(correlation []byte, account, tenant string) {
	key := maphash.Bytes(correlationSeed, correlation)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.accounts[key] != "":
		return
	case a.accounts == nil:
		a.accounts, a.byTenant = map[uint64]string{}, map[string][]uint64{}
	case len(a.accounts) >= maxAskers:
		a.makeRoom()
	}
	a.accounts[key], a.byTenant[tenant] = account, append(a.byTenant[tenant], key)
}

// makeRoom forgets the oldest eighth of the tenant that has most. A share would not do,
// since a request is never given back: tenants long silent would keep theirs.
func (a *askers) makeRoom() {
	var largest string
	var keys []uint64
	for tenant, own := range a.byTenant {
		if len(own) > len(keys) {
			largest, keys = tenant, own
		}
	}
	forgotten := len(keys)/8 + 1
	for _, key := range keys[:forgotten] {
		delete(a.accounts, key)
	}
	a.byTenant[largest] = slices.Clone(keys[forgotten:])
}

// of returns the account that has sent a request, or nothing.
func (a *askers) of(correlation []byte) string {
	key := maphash.Bytes(correlationSeed, correlation)
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.accounts[key]
}
