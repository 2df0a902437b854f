package kafka

import (
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/transport"
)

// maxStrangerRequest is ample for ApiVersions and SASL.
const maxStrangerRequest = 4 << 10

var errMidSASL = errors.New("it began SASL and did not finish")

// identity is whose a connection is. That is settled by SASL, or else by its first
// request that needs an account, and never changes.
type identity struct {
	unsigned *auth.Caller
	admitted atomic.Pointer[admission]
	// exchange is the SASL conversation under way.
	exchange exchange
	// bareTokens says that it goes on without Kafka's headers.
	bareTokens bool
}

type admission struct {
	caller  *auth.Caller
	account string
}

func (id *identity) begin(from netip.Addr) { id.unsigned = auth.Unsigned(from) }

// caller returns who the connection has been admitted as. Any goroutine may ask.
func (s *session) caller() *auth.Caller { return s.identity.admitted.Load().caller }

// allow is the broker's check, for this connection's caller. It audits a refusal.
func (s *session) allow(needs ...auth.Need) error { return s.broker.Allow(s.caller(), needs...) }

// allowByPartition is allow for a topic whose name would then be looked up for each of its partitions, however huge it is.
func (s *session) allowByPartition(need auth.Need) error {
	if len(need.Name) > message.MaxTopicSize {
		return naming.CheckTopic(need.Name)
	}
	return s.allow(need)
}

// sees is allow without a trace, for listings.
func (s *session) sees(needs ...auth.Need) bool { return s.broker.Sees(s.caller(), needs...) }

// audit records a change that the caller has made.
func (s *session) audit(format string, args ...any) {
	s.await(s.broker.Audit(s.caller(), auth.Change, fmt.Sprintf(format, args...)))
}

// Limit implements transport.OrderedSession.
func (s *session) Limit() int {
	id := &s.identity
	if id.admitted.Load() != nil || id.exchange == nil && s.broker.Sees(id.unsigned, auth.AnyAccount) {
		return transport.MaxRequest
	}
	return maxStrangerRequest
}

// admit comes before a request is decoded. The protocol has no answer for one who is not let in.
func (s *session) admit() (err error) {
	switch id := &s.identity; {
	case id.admitted.Load() != nil:
		err = s.allow(auth.AnyAccount)
	case id.exchange != nil:
		err = errMidSASL
	default:
		err = s.admitAs(id.unsigned)
	}
	if err != nil {
		s.complain("closing a Kafka client's connection, which needs SASL with an access key and its secret", err)
	}
	return err
}

func (s *session) admitAs(caller *auth.Caller) error {
	accounts := s.broker.Accounts()
	if err := s.broker.Allow(caller, auth.AnyAccount); err != nil {
		return err
	}
	if err := s.conn.Identify(accounts.TenantOf(caller)); err != nil {
		return err
	}
	s.identity.admitted.Store(&admission{caller, accounts.NameOf(caller)})
	return nil
}

// review hangs up on a caller who no longer counts, or whose address is now another
// account's, and has a parked request looked at again. It is for any goroutine.
func (s *session) review() {
	switch a := s.identity.admitted.Load(); {
	case a == nil:
	case !s.sees(auth.AnyAccount) || s.broker.Accounts().NameOf(a.caller) != a.account:
		s.conn.HangUp()
	default:
		s.conn.Wake()
	}
}
