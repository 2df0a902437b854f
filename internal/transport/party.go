package transport

import (
	"sync/atomic"

	"github.com/apogeemq/apogee/internal/door"
)

// party is the connections of one account, of all strangers, or of everyone where there
// are no accounts. Whatever memory the others hold, each party can finish one request
// at a time, and each account can be given some replies.
type party struct {
	account string
	// An overdraft lets one connection at a time finish its frame beyond the budget.
	// Without it, all could hold half a frame and wait for each other.
	overdraft, largeOverdraft chan struct{}
	output                    atomic.Int64 // Counted for accounts only.
}

func newParty(account string) *party {
	return &party{account: account, overdraft: make(chan struct{}, 1), largeOverdraft: make(chan struct{}, 1)}
}

func (s *Server) partyOf(account string) *party {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parties[account] == nil {
		s.parties[account] = newParty(account)
	}
	return s.parties[account]
}

func (c *Conn) isStranger() bool { return c.party.Load() == c.server.strangers }

// Identify says that a request had valid credentials, of an account that is nameless
// where there are none. The first name stays. After an error the request must be
// refused, and the connection hangs up. It is cheap to repeat.
func (c *Conn) Identify(account string) error {
	if c.identified.Load() && (account == "" || c.Account() != "") {
		return nil
	}
	if c.seat != nil {
		if err := c.seat.Identify(account); err != nil {
			c.HangUp()
			return err
		}
	}
	joined := c.server.partyOf(account)
	c.mu.Lock()
	owed := c.owed
	c.owe(-owed)
	c.party.Store(joined)
	c.owe(owed)
	c.mu.Unlock()
	if c.identified.Store(true); c.onIdentify != nil {
		c.onIdentify(account)
	}
	return nil
}

// OnIdentify sets what Identify runs when it has news. It is for the function that opens a session.
func (c *Conn) OnIdentify(f func(account string)) { c.onIdentify = f }

// Account returns the name that Identify was given.
func (c *Conn) Account() string { return c.party.Load().account }

// IsMember reports whether the other end has proved that it belongs to the cluster.
func (c *Conn) IsMember() bool { return door.IsMember(c.socket) }

// Refused counts a refusal by a limit.
func (c *Conn) Refused(limit string) { c.server.refused(limit) }
