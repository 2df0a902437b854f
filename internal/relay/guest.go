package relay

import (
	"context"
	"errors"
	"time"

	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// officeWait is how long a guest waits for its member to take office. The others
// learn of an election before its winner can serve.
const officeWait = time.Second

var errNotLeading = errors.New("that member does not lead")

// guest is the leader's end of a link. It serves for one reign only, so what is
// left in an abandoned link cannot come after its repetition.
type guest struct {
	relay   *Relay
	conn    *transport.Conn
	greeted bool

	// While it serves.
	course  *course
	broker  transport.Session
	unwatch func() bool
}

// OpenGuest starts a session on a stream that another member has opened to Service.
func (r *Relay) OpenGuest(conn *transport.Conn) transport.Session {
	g := &guest{relay: r, conn: conn}
	conn.OnWake(g.Stop)
	conn.OnIdentify(func(account string) {
		conn.Answer(wire.Header{Encoding: wire.Binary, Opaque: noRequest}, transport.Answer{Code: codeIdentified, Body: []byte(account)})
	})
	return g
}

func (g *guest) Handle(f *wire.Frame) {
	if g.relay.course.Load() != g.course {
		g.Stop()
	}
	switch {
	case !g.greeted:
		g.greeted = true
		var answer transport.Answer
		if err := g.welcome(f); err != nil {
			answer = transport.Answer{Code: wire.ServiceNotAvailable, Remark: err.Error()}
		}
		g.conn.Answer(f.Header, answer)
	case g.broker != nil:
		f.Code = f.Code.Widen()
		header := f.Header
		if g.broker.Handle(f); header.IsOneWay() && !header.IsReply() {
			g.tell(header.Opaque, wire.Success) // So that the other end can let go of it.
		}
	case !f.IsReply():
		g.tell(f.Opaque, codeElsewhere)
	}
}

func (g *guest) tell(opaque int32, code wire.Code) {
	g.conn.Answer(wire.Header{Encoding: wire.Binary, Opaque: opaque}, transport.Answer{Code: code})
}

func (g *guest) welcome(f *wire.Frame) error {
	h, err := parseHello(f)
	if err != nil {
		return err
	}
	timeout := time.NewTimer(officeWait)
	defer timeout.Stop()
	for g.course = g.relay.course.Load(); g.course.place != here || g.course.reign != h.reign; g.course = g.relay.course.Load() {
		if g.course.reign.after(h.reign) {
			return errNotLeading
		}
		select {
		case <-g.course.over.Done():
		case <-timeout.C:
			return errNotLeading
		}
	}
	g.conn.Represent(h.local, h.remote, h.reached)
	g.broker, g.unwatch = g.relay.open(g.conn), context.AfterFunc(g.course.over, g.conn.Wake)
	return nil
}

// Stop sends the other end elsewhere. It closes the link once it has its answers.
func (g *guest) Stop() {
	if g.broker != nil {
		g.unwatch()
		g.tell(noRequest, codeElsewhere)
		dismiss(g.broker)
		g.broker = nil
	}
}

func (g *guest) Close() {
	if g.broker != nil {
		g.unwatch()
		g.broker.Close()
	}
}
