package remoting

import (
	"cmp"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/catchup"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// session is one connection's state.
type session struct {
	*Service
	conn *transport.Conn
	host netip.AddrPort // The broker, as this client reaches it.

	identity identity
	// first is the header of the first request, which tells the client's language and version.
	first atomic.Pointer[wire.Header]

	stopping          bool
	sends             sendScratch
	hasSent           bool
	reader            catchup.Reader
	stated            statedFilter
	pulls             pulls
	pops              pops
	inquiries         inquiries
	offers            offers
	calls             calls
	ownSearches       chan struct{}
	nextSearch        chan func()
	askingForVersions atomic.Bool
	// unfinished counts the requests that other goroutines will answer.
	unfinished sync.WaitGroup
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

func (s *session) Close() {
	s.endPops()
	s.sessions.Delete(s)
	s.dropHeldPulls()
	s.inquiries.end(true)
	s.broker.Disconnect(s)
	s.broker.ProducerGone(s)
	s.calls.close()
	close(s.nextSearch)
	s.unfinished.Wait()
}
