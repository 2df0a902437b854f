// Package kafka serves the broker to Kafka's clients. It only translates: a partition
// is a queue, and one broker group is one cluster, whose leader leads every partition
// and coordinates every group.
//
// A connection's requests are handled one by one on its reading goroutine, and
// answered in that order. One that waits for a commit lets the next ones be read.
// One that is parked does not, as in Kafka.
package kafka

import (
	"context"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/share"
	"github.com/apogeemq/apogee/internal/transport"
)

// Group is what a member knows of its broker group.
type Group interface {
	View() *cluster.View
	IsOutOfReach(member uint64) bool
	CatchUp(context.Context) error
}

// Config is what the front end works with.
type Config struct {
	Broker *broker.Broker
	Group  Group
	Book   *advertise.Book
	Log    *slog.Logger
}

// Service is what all sessions share.
type Service struct {
	broker   *broker.Broker
	group    Group
	book     *advertise.Book
	log      *slog.Logger
	failures rate.Sometimes
	// copying bounds the fetches that copy records at once, which no limit on replies counts yet.
	copying chan struct{}
	watched share.Pool

	sessions sync.Map // The open ones are its keys.
}

// New returns a front end, whose Watch must run for as long as it has sessions.
func New(c Config) *Service {
	return &Service{
		broker: c.Broker, group: c.Group, book: c.Book, log: c.Log,
		failures: rate.Sometimes{First: 20, Interval: time.Second},
		copying:  make(chan struct{}, max(4, 2*runtime.GOMAXPROCS(0))), watched: share.Pool{Limit: maxWatched},
	}
}

// Open starts the session of a connection.
func (v *Service) Open(conn *transport.Sequence) transport.OrderedSession {
	s := newSession(v, conn)
	v.sessions.Store(s, nil)
	return s
}

// Watch has every session reviewed when an account or the leader changes, until ctx ends.
func (v *Service) Watch(ctx context.Context) {
	var accounts sync.WaitGroup
	defer accounts.Wait()
	accounts.Go(func() { v.broker.WatchAccounts(ctx, v.reviewAll) })
	for range cluster.Views(ctx, v.group) {
		v.reviewAll()
	}
}

func (v *Service) reviewAll() {
	for s := range v.sessions.Range {
		s.(*session).review()
	}
}

// complain logs what clients can cause, at a rate that they cannot raise.
func (s *session) complain(message string, err error) {
	s.failures.Do(func() {
		s.log.Warn(message, "request", s.request.key.Name(), "client", s.conn.Remote.String(), "error", err)
	})
}
