package access

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	maxUnsignedClients = 10_000
	// unsignedMemory outlasts a job that runs once a week.
	unsignedMemory = 8 * 24 * time.Hour
)

// UnsignedClient is an address whose requests have counted as an account's without credentials.
type UnsignedClient struct {
	Address  netip.Addr `json:"address"`
	Account  string     `json:"account"`
	Last     time.Time  `json:"last"`
	Requests int64      `json:"requests"`
}

type unsignedClients struct {
	mu   sync.Mutex
	seen map[netip.Addr]*UnsignedClient
}

func (u *unsignedClients) note(from netip.Addr, account string) {
	now := time.Now()
	u.mu.Lock()
	defer u.mu.Unlock()
	client := u.seen[from]
	if client == nil {
		if len(u.seen) == maxUnsignedClients {
			return
		}
		if u.seen == nil {
			u.seen = map[netip.Addr]*UnsignedClient{}
		}
		client = &UnsignedClient{Address: from}
		u.seen[from] = client
	}
	client.Account, client.Last = account, now
	client.Requests++
}

func (u *unsignedClients) forgetOld() {
	u.mu.Lock()
	defer u.mu.Unlock()
	oldest := time.Now().Add(-unsignedMemory)
	maps.DeleteFunc(u.seen, func(_ netip.Addr, c *UnsignedClient) bool { return c.Last.Before(oldest) })
}

// UnsignedClients returns, by address, those that this process has admitted without credentials.
func (g *Guard) UnsignedClients() []UnsignedClient {
	u := &g.unsigned
	u.mu.Lock()
	clients := make([]UnsignedClient, 0, len(u.seen))
	for _, c := range u.seen {
		clients = append(clients, *c)
	}
	u.mu.Unlock()
	slices.SortFunc(clients, func(a, b UnsignedClient) int { return a.Address.Compare(b.Address) })
	return clients
}
