package remoting

import (
	"fmt"
	"sync/atomic"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/signed"
	"github.com/apogeemq/apogee/internal/wire"
)

// identity is whose a connection is. Each request proves that anew, and all must be of one
// account, so that what the broker sends unasked reaches only that account.
type identity struct {
	checker signed.Checker
	account string // Empty while the broker has no accounts.
	current atomic.Pointer[auth.Caller]
	// standing is what the connection's place in each group needs. A stored map is never changed.
	standing atomic.Pointer[map[string][]auth.Need]
}

// caller returns who made the latest request that was let in. Any goroutine may ask.
func (s *session) caller() *auth.Caller { return s.identity.current.Load() }

// allow is the broker's check, for this connection's caller.
func (s *session) allow(needs ...auth.Need) error { return s.broker.Allow(s.caller(), needs...) }

// sees is allow without a trace, for listings.
func (s *session) sees(needs ...auth.Need) bool { return s.broker.Sees(s.caller(), needs...) }

// identify refuses a request unless it is from the connection's account.
func (s *session) identify(request *wire.Frame) (err error) {
	id, from, accounts := &s.identity, s.conn.Remote.Addr(), s.broker.Accounts()
	caller := id.checker.Unsigned(from)
	if !accounts.Open() {
		if caller, err = id.checker.Caller(s.broker, from, request); err != nil {
			return err
		}
	}
	// A key keeps its account, but a range of addresses may be given to another.
	if caller == s.caller() && (caller.AccessKey() != "" || accounts.NameOf(caller) == id.account) {
		return nil
	}
	if err := s.broker.Allow(caller, auth.AnyAccount); err != nil {
		return err
	}
	account := accounts.NameOf(caller)
	if id.account != "" && account != id.account {
		if caller == s.caller() {
			s.conn.HangUp()
		}
		return fmt.Errorf("%w: this connection is another account's; give each account a client with an instance name of its own", auth.ErrDenied)
	}
	if err := s.conn.Identify(accounts.TenantOf(caller)); err != nil {
		return err
	}
	if id.current.Store(caller); id.account != account {
		id.account = account
		s.review() // What it began while there were no accounts.
	}
	return nil
}

// reviewStanding hangs up on a caller who no longer counts, or has lost a right that its groups
// need. Such a client connects again, and gets what its other rights allow.
func (s *session) reviewStanding() {
	standing := []auth.Need{auth.AnyAccount}
	if groups := s.identity.standing.Load(); groups != nil {
		for _, needs := range *groups {
			standing = append(standing, needs...)
		}
	}
	if s.caller() != nil && !s.sees(standing...) {
		s.conn.HangUp()
	}
}

// keptStanding returns the needs of the groups that the connection is still in. A heartbeat
// that leaves one out, or is refused for it, does not end the membership.
func (s *session) keptStanding() map[string][]auth.Need {
	kept := map[string][]auth.Need{}
	if groups := s.identity.standing.Load(); groups != nil {
		for group, needs := range *groups {
			if _, isMember := s.broker.ClientID(s, group); isMember {
				kept[group] = needs
			}
		}
	}
	return kept
}

// review ends all that the connection may no longer do.
func (s *session) review() {
	s.reviewStanding()
	s.pulls.mu.Lock()
	defer s.pulls.mu.Unlock()
	s.pulls.rechecks.Add(1)
	for p := range s.pulls.held {
		if s.stillAllows(p) != nil {
			s.wake(p)
		}
	}
}

func (s *session) audit(kind auth.EventKind, format string, args ...any) {
	s.broker.Audit(s.caller(), kind, fmt.Sprintf(format, args...))
}

func (s *session) seesTopic(name string) bool { return s.sees(auth.OnTopic(auth.See, name)) }

func (s *session) seesGroup(name string) bool { return s.sees(auth.OnGroup(auth.See, name)) }
