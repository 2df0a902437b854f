// Package remoting serves the broker to classic RocketMQ clients. It only
// translates: requests into calls, and results and errors into replies.
//
// requests.go lists every request with what it needs, and its handler.
package remoting

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/share"
	"github.com/apogeemq/apogee/internal/transport"
)

// Service is what all sessions share.
type Service struct {
	broker   *broker.Broker
	book     *advertise.Book
	log      *slog.Logger
	failures rate.Sometimes
	copying  chan struct{}
	searches searches
	holds    share.Pool
	askers   askers
	sessions sync.Map // The open ones are its keys.
}

// New returns a front end, whose Watch must run for as long as it has sessions.
func New(b *broker.Broker, book *advertise.Book, log *slog.Logger) *Service {
	return &Service{
		broker: b, book: book, log: log, failures: rate.Sometimes{First: 20, Interval: time.Second},
		copying: make(chan struct{}, maxCopying()), searches: searches{running: make(chan struct{}, maxSearches)}, holds: share.Pool{Limit: maxHeld},
	}
}

// Open starts the session of a connection.
func (v *Service) Open(c *transport.Conn) transport.Session {
	s := &session{Service: v, conn: c, host: cmp.Or(c.Reached, v.book.For(c.Local.Addr(), c.Remote.Addr()).IP)}
	s.ownSearches, s.nextSearch = make(chan struct{}, maxOwnSearches), make(chan func())
	// A connection may outlive its session, and a late answer must match no call of the next.
	s.calls.opaque.Store(rand.Int32N(1 << 30))
	v.sessions.Store(s, nil)
	return s
}

// Watch has every session reviewed when an account changes, until ctx ends.
func (v *Service) Watch(ctx context.Context) {
	v.broker.WatchAccounts(ctx, func() {
		for s := range v.sessions.Range {
			s.(*session).review()
		}
	})
}
