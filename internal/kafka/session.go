package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/catchup"
	"github.com/apogeemq/apogee/internal/coordinator"
	"github.com/apogeemq/apogee/internal/recent"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// session is one connection's state. Only its reading goroutine uses it, unless a method says otherwise.
type session struct {
	*Service
	conn *transport.Sequence

	// request is the one that is being handled, or is parked.
	request header
	// clientID is what that request calls its client.
	clientID string
	isJava   bool

	identity    identity
	producing   producing
	gaps        recent.Gaps
	lastFetched time.Time
	reader      catchup.Reader
	// unpark is set while a fetch is parked, and lets go of what that holds.
	unpark   func()
	fetcher  *coordinator.Fetcher
	stopping bool
	// refusal is set by a handler to have the connection closed after its reply.
	refusal error
}

// header is what a reply must know of its request.
type header struct {
	key         kmsg.Key
	version     int16
	correlation int32
	flexible    bool
	size        int
}

func newSession(v *Service, conn *transport.Sequence) *session {
	s := &session{Service: v, conn: conn, fetcher: &coordinator.Fetcher{Host: conn.Remote.Addr()}}
	s.identity.begin(conn.Remote.Addr())
	return s
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", wire.ErrMalformed, fmt.Sprintf(format, args...))
}

// Handle implements transport.OrderedSession.
func (s *session) Handle(request []byte) error {
	if s.identity.bareTokens {
		return s.takeBareToken(request)
	}
	r := reader{rest: request}
	s.request = header{key: kmsg.Key(r.int16()), version: r.int16(), correlation: r.int32(), size: len(request)}
	api, known := apis[s.request.key]
	switch {
	case r.failed:
		return malformed("a Kafka request of %d bytes", len(request))
	case s.request.key == kmsg.ApiVersions && s.request.version > api.newest:
		s.refuseVersions(api)
		return nil
	case !known || s.request.version < api.oldest || s.request.version > api.newest:
		return malformed("version %d of Kafka's request %d (%s) is not served; see docs/compatibility.md", s.request.version, s.request.key, s.request.key.Name())
	}
	s.broker.Metrics().KafkaRequest(s.request.key.Name())
	if id := r.text(); string(id) != s.clientID { // This one field is never flexible.
		s.clientID = string(id)
	}
	s.request.flexible = s.request.version >= api.flexibleFrom
	r.flexible = s.request.flexible
	if r.skipTags(); r.failed {
		return malformed("the header of %s is cut short", s.request.key.Name())
	}
	if !api.beforeAdmission {
		if err := s.admit(); err != nil {
			return err
		}
	}
	if len(r.rest) > api.maxSize {
		return malformed("%s has %d bytes, and its limit is %d", s.request.key.Name(), len(r.rest), api.maxSize)
	}
	return api.handle(s, r.rest)
}

// namesTooMany has the connection closed if so. Each topic gets an answer of its own, perhaps
// with a text, which is hundreds of times the byte that it takes to name one.
func (s *session) namesTooMany(topics int) bool {
	if topics > maxNamed {
		s.refusal = malformed("%s names %d topics, and its limit is %d", s.request.key.Name(), topics, maxNamed)
	}
	return topics > maxNamed
}

// Stop implements transport.OrderedSession.
func (s *session) Stop() { s.stopping = true }

// Close implements transport.OrderedSession.
func (s *session) Close() {
	s.fetcher.Close()
	s.sessions.Delete(s)
	if s.unpark != nil {
		s.unpark()
	}
}

// begin appends the start of a reply, whose size end fills in.
func (h *header) begin(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(append(dst, 0, 0, 0, 0), uint32(h.correlation))
	// A client reads the answer to ApiVersions before it knows which headers we speak.
	if h.flexible && h.key != kmsg.ApiVersions {
		dst = append(dst, 0)
	}
	return dst
}

func end(reply []byte) { binary.BigEndian.PutUint32(reply, uint32(len(reply)-4)) }

var errUnencodable = errors.New("a text in the reply is longer than the protocol allows")

// reply answers the current request, behind all earlier answers. It sets the response's version.
func (s *session) reply(response kmsg.Response) {
	response.SetVersion(s.request.version)
	s.conn.Reply(func(dst []byte) []byte {
		whole := response.AppendTo(s.request.begin(dst))
		if whole == nil {
			s.complain("closing a connection", errUnencodable)
			s.conn.HangUp()
			return dst
		}
		end(whole[len(dst):])
		return whole
	})
}

// await holds back all replies from here on until a commit has succeeded. If it
// fails the outcome is unknown, and the connection is closed instead.
func (s *session) await(commit *broker.Commit) {
	if commit != nil {
		s.conn.ReplyAfter(commit, func(dst []byte) []byte { return dst })
	}
}
