package remoting

import (
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	maxSearches       = 8
	maxTenantSearches = 4 // Running, or next in line.
	maxOwnSearches    = 4 // Of one connection, running or waiting.
	searchLinger      = 5 * time.Millisecond
)

// searches run in the order of their coming. A tenant's further ones wait in a line of
// its own, so that however many it has, few stand before another's.
type searches struct {
	running chan struct{}
	lines   sync.Map // By tenant.
}

func (s *searches) run(tenant string, search func()) {
	if tenant != "" {
		known, _ := s.lines.LoadOrStore(tenant, make(chan struct{}, maxTenantSearches))
		line := known.(chan struct{})
		line <- struct{}{}
		defer func() { <-line }()
	}
	s.running <- struct{}{}
	defer func() { <-s.running }()
	search()
}

// search answers a request on a goroutine of its own. It may read a lot from the
// disk, and the client's other requests should not wait for that.
func (s *session) search(request wire.Header, find func() result) {
	s.conn.AwaitRoom()
	tenant, answer := s.conn.Account(), s.answerLater(request)
	search := func() { s.searches.run(tenant, func() { answer(find()) }) }
	select {
	case s.nextSearch <- search:
	case s.ownSearches <- struct{}{}:
		go s.keepSearching(search)
	}
}

// keepSearching takes on the searches that follow closely, since growing a new goroutine's stack costs as much as a quick one.
func (s *session) keepSearching(search func()) {
	defer func() { <-s.ownSearches }()
	idle := time.NewTimer(searchLinger)
	defer idle.Stop()
	for open := true; open; {
		search()
		idle.Reset(searchLinger)
		select {
		case search, open = <-s.nextSearch:
		case <-idle.C:
			return
		}
	}
}

// report answers with what is current, on a goroutine of its own.
func (s *session) report(request *wire.Frame, read func() (transport.Answer, error)) error {
	s.search(request.Header, func() (r result) {
		if r.err = s.broker.AwaitCurrent(); r.err == nil {
			r.Answer, r.err = read()
		}
		return r
	})
	return nil
}
