// Package remoting serves the broker to classic RocketMQ clients. It only
// translates: requests into calls, and results and errors into replies.
package remoting

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/apogeemq/apogee/internal/access"
	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/catchup"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/share"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// maxJSONBody is room for a heartbeat with thousands of subscriptions.
const maxJSONBody = 4 << 20

// refusals gives each kind of error its code. The code steers producers: they
// try again after 1, 14, 16 and 17.
var refusals = []struct {
	kind error
	code wire.Code
}{
	{auth.ErrUnauthenticated, wire.NoPermission},
	{auth.ErrDenied, wire.NoPermission},
	{auth.ErrThrottled, wire.SystemBusy},
	{door.ErrFull, wire.SystemBusy},
	{wire.ErrBadField, wire.InvalidParameter},
	{broker.ErrInvalid, wire.InvalidParameter},
	{broker.ErrSearchTooWide, wire.InvalidParameter},
	{broker.ErrIllegalMessage, wire.MessageIllegal},
	{message.ErrMalformed, wire.MessageIllegal},
	{broker.ErrForbidden, wire.NoPermission},
	{broker.ErrLimit, wire.SystemBusy},
	{broker.ErrNoTopic, wire.TopicNotExist},
	{access.ErrNoAccount, wire.InvalidParameter},
	{broker.ErrNoGroup, wire.SubscriptionGroupNotExist},
	{broker.ErrNoQueue, wire.SystemError},
	{broker.ErrNoSubscription, wire.SubscriptionNotExist},
	{filter.ErrInvalid, wire.SubscriptionInvalid},
	{broker.ErrNoMessage, wire.SystemError},
	{broker.ErrOffline, wire.SystemError},
	{broker.ErrTooLate, wire.IllegalOperation},
	{broker.ErrQuotaFull, wire.ServiceNotAvailable},
	{broker.ErrDiskFull, wire.ServiceNotAvailable},
	{broker.ErrUnavailable, wire.ServiceNotAvailable},
}

// service is what all sessions share.
type service struct {
	broker   *broker.Broker
	log      *slog.Logger
	failures rate.Sometimes
	copying  chan struct{}
	searches searches
	holds    share.Pool
	sessions sessions
	askers   askers
}

// session is one connection's state.
type session struct {
	*service
	conn *transport.Conn
	host netip.AddrPort // The broker, as this client reaches it.

	identity identity
	// first is the header of the first request, which tells the client's language and version.
	first atomic.Pointer[wire.Header]

	popState
	stopping          bool
	sends             sendScratch
	hasSent           bool
	reader            catchup.Reader
	stated            statedFilter
	pulls             pulls
	inquiries         inquiries
	offers            offers
	calls             calls
	ownSearches       chan struct{}
	nextSearch        chan func()
	askingForVersions atomic.Bool
	// unfinished counts the requests that other goroutines will answer.
	unfinished sync.WaitGroup
}

// Open returns the function that starts a session on each of the broker's connections.
func Open(b *broker.Broker, book *advertise.Book, log *slog.Logger) func(*transport.Conn) transport.Session {
	shared := &service{broker: b, log: log, failures: rate.Sometimes{First: 20, Interval: time.Second}}
	shared.searches.running, shared.holds.Limit = make(chan struct{}, maxSearches), maxHeld
	shared.copying = make(chan struct{}, maxCopying())
	return func(c *transport.Conn) transport.Session {
		s := &session{service: shared, conn: c, host: cmp.Or(c.Reached, book.For(c.Local.Addr(), c.Remote.Addr()).IP)}
		s.ownSearches, s.nextSearch = make(chan struct{}, maxOwnSearches), make(chan func())
		// A connection may outlive its session, and a late answer must match no call of the next.
		s.calls.opaque.Store(rand.Int32N(1 << 30))
		shared.add(s)
		return s
	}
}

func (s *session) Handle(request *wire.Frame) {
	if request.IsReply() {
		s.calls.finish(request.Opaque, request, nil)
		return
	}
	if s.first.Load() == nil {
		first := request.Header
		first.Remark = ""
		s.first.Store(&first)
	}
	err := s.serve(request)
	if err == nil || isRefusedCaller(err) && mistakesRefusals(request.Header) {
		return
	}
	s.refuse(request.Header, err)
}

func (s *session) serve(request *wire.Frame) error {
	if err := s.identify(request); err != nil {
		return err
	}
	operation, known := operations[request.Code]
	switch {
	case !known:
		s.conn.Answer(request.Header, transport.Unsupported(request.Code, "this broker"))
		return nil
	case s.stopping && !servedWhileStopping[request.Code]:
		return broker.ErrUnavailable
	}
	if err := operation.need(s, request); err != nil {
		return err
	}
	return operation.handle(s, request)
}

func isRefusedCaller(err error) bool {
	return errors.Is(err, auth.ErrUnauthenticated) || errors.Is(err, auth.ErrDenied) || errors.Is(err, door.ErrFull)
}

// Stop fails the held pulls. The Go client does not notice a closed connection,
// and would wait 30 s for each.
func (s *session) Stop() {
	s.stopping = true
	s.endPops()
	for _, p := range s.dropHeldPulls() {
		s.refuse(p.request, cmp.Or(s.stillAllows(p), broker.ErrUnavailable))
	}
	s.inquiries.end(false)
}

// Release answers all that is held, and holds nothing from now on. Pulls are told
// to ask again, since an error would stop their queues for 3 s.
func (s *session) Release() {
	s.endPops()
	for _, p := range s.dropHeldPulls() {
		if err := s.stillAllows(p); err != nil {
			s.refuse(p.request, err)
		} else {
			s.sendEncoded(s.askAgain(p, "BROKER_CHANGING"))
		}
	}
	s.inquiries.end(false)
}

func (s *session) refuse(request wire.Header, err error) {
	s.conn.Answer(request, s.refusal(request, err))
}

func (s *session) Close() {
	s.endPops()
	s.remove(s)
	s.dropHeldPulls()
	s.inquiries.end(true)
	s.broker.Disconnect(s)
	s.broker.ProducerGone(s)
	s.calls.close()
	s.unfinished.Wait()
}

// refusal also logs what the client may not learn of, or cannot mend.
func (s *session) refusal(request wire.Header, err error) transport.Answer {
	answer, known := transport.Answer{Code: wire.SystemError, Remark: err.Error()}, false
	for _, r := range refusals {
		if known = errors.Is(err, r.kind); known {
			answer.Code = r.code
			break
		}
	}
	if !known || request.IsOneWay() && !errors.Is(err, broker.ErrTooLate) {
		s.failures.Do(func() {
			s.log.Error("a request failed", "code", int(request.Code), "oneWay", request.IsOneWay(), "client", s.conn.Remote.String(), "error", err)
		})
	}
	return answer
}

// answerAfter replies once a change is durable.
func (s *session) answerAfter(commit *broker.Commit, request *wire.Frame, a transport.Answer) {
	s.conn.ReplyAfter(commit, func(dst []byte) []byte { return a.To(request.Header, dst) })
}

// result is what another goroutine makes of a request.
type result struct {
	transport.Answer
	commit *broker.Commit
	err    error
}

// answerLater returns the function that answers a request, once, from any
// goroutine and without blocking. The session stays open until then.
func (s *session) answerLater(request wire.Header) func(result) {
	s.unfinished.Add(1)
	return func(r result) {
		if r.err != nil {
			r.Answer = s.refusal(request, r.err)
		}
		r.commit.Then(func(unknown error) {
			defer s.unfinished.Done()
			if unknown != nil {
				s.conn.HangUp()
				return
			}
			s.conn.Send(func(dst []byte) []byte { return r.To(request, dst) })
		})
	}
}

// acknowledge ends the handler of a change that has no result.
func (s *session) acknowledge(request *wire.Frame, commit *broker.Commit, err error) error {
	if err == nil {
		s.answerAfter(commit, request, transport.Answer{})
	}
	return err
}

func number(name string, value int64) transport.Answer {
	return transport.Answer{Fields: func(e *wire.Encoder) { e.Int(name, value) }}
}

func decodeBody(request *wire.Frame, into any) error {
	if len(request.Body) > maxJSONBody {
		return fmt.Errorf("%w: its body has %d bytes and the limit is %d", broker.ErrInvalid, len(request.Body), maxJSONBody)
	}
	if err := json.Unmarshal(request.Body, into); err != nil {
		return fmt.Errorf("%w: its body is not the JSON that request %d needs: %.200s", broker.ErrInvalid, request.Code, err.Error())
	}
	return nil
}
