package relay

import (
	"context"
	"errors"
	"time"

	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	helloTimeout = 2 * time.Second
	// After a link has failed, the pause before the next doubles between these.
	firstPause, longestPause = 10 * time.Millisecond, 500 * time.Millisecond
	// lastReplies is how long a link that is no longer used may take to bring its
	// replies. A leader that hands over has sent them, and a frozen one never will.
	lastReplies = 200 * time.Millisecond
)

var (
	errLinkClosed = errors.New("the connection to it was closed")
	errNoSocket   = errors.New("this member has too many connections; raise --max-connections and its limit on open files")
	errNoHello    = errors.New("it does not answer")
)

type linkState uint8

const (
	opening linkState = iota
	ready
	// leaving takes no more requests, and waits for replies.
	leaving
	broken
)

// link is a follower's end of the stream that carries one client to one leader. It
// is the transport.Session of that stream. Its fields are under the client's mutex.
type link struct {
	client *client
	course *course
	cancel context.CancelFunc

	state linkState
	// until is when a link that is opening or leaving is given up.
	until time.Time
	err   error
	conn  *transport.Conn
	// introduced says that the leader has been sent the client's presence.
	introduced bool

	sent map[int32]*request
	owed int // The requests in sent that are not pulls.
}

func (c *client) dial() *link {
	ctx, cancel := context.WithCancel(context.Background())
	l := &link{client: c, course: c.course, cancel: cancel, until: time.Now().Add(helloTimeout), sent: map[int32]*request{}}
	if !c.conn.ReserveSocket() {
		l.state, l.err = broken, errNoSocket
		c.wake()
		return l
	}
	c.relay.running.Go(func() {
		socket, err := c.relay.group.Dial(ctx, l.course.to, Service)
		if err != nil {
			l.fail(err)
			return
		}
		c.relay.links.Adopt(socket, l.open)
	})
	return l
}

func (l *link) open(conn *transport.Conn) transport.Session {
	c := l.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if l.conn = conn; l.state != opening {
		conn.Close()
	}
	local, remote := c.conn.Local, c.conn.Remote
	conn.Send(hello{local, remote, c.relay.book.For(local.Addr(), remote.Addr()).IP, l.course.reign}.append)
	return l
}

func (l *link) write(frame []byte) {
	l.conn.Send(func(dst []byte) []byte { return append(dst, frame...) })
}

func (l *link) send(r *request) {
	l.write(r.frame)
	if l.sent[int32(r.number)] = r; r.kind != pull {
		l.owed++
	}
}

// Handle takes what the leader sends. Waiting for a slow client slows the leader down.
func (l *link) Handle(f *wire.Frame) {
	c := l.client
	if f.IsReply() && f.Code == codeIdentified {
		_ = c.conn.Identify(string(f.Body)) // If the account has its share here, the connection hangs up.
		return
	}
	c.conn.AwaitTaker(len(f.Body))
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case l.state == broken:
	case l.state == opening:
		if l.state = ready; f.Code != wire.Success {
			l.state, l.err = broken, errors.New(f.Remark)
		}
		c.wake()
	case !f.IsReply():
		c.conn.Send(func(dst []byte) []byte { return appendFrame(dst, f.Header, f) })
	default:
		l.takeReply(f)
	}
}

func (l *link) takeReply(f *wire.Frame) {
	c := l.client
	if f.Code == codeElsewhere {
		l.leave()
	}
	if r := l.sent[f.Opaque]; r != nil {
		if delete(l.sent, f.Opaque); r.kind != pull {
			l.owed--
		}
		if f.Code == codeElsewhere {
			c.takeBack(r)
		} else {
			c.passOn(r, f)
		}
	}
	if l.state == leaving && (l.owed == 0 || f.Code == codeElsewhere) {
		c.wake()
	}
	c.signal()
}

func (l *link) leave() {
	switch l.state {
	case opening:
		l.state = broken
	case ready:
		l.state, l.until = leaving, time.Now().Add(lastReplies)
	}
}

// finished reports whether nothing more is to be had from the link.
func (l *link) finished(now time.Time) bool {
	if l.state == opening && !now.Before(l.until) {
		l.state, l.err = broken, errNoHello
	}
	return l.state == broken || l.state == leaving && (l.owed == 0 || !now.Before(l.until))
}

// abandon puts the link's unanswered requests in doubt.
func (l *link) abandon() {
	l.state = broken
	if l.cancel(); l.conn != nil {
		l.conn.Close()
	}
	for _, r := range l.sent {
		r.doubted, r.doubtedIn = true, l.course.reign
		l.client.takeBack(r)
	}
	l.sent = nil
}

func (l *link) fail(err error) {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	if l.state != broken {
		l.state, l.err = broken, err
		l.client.wake()
	}
}

func (l *link) Stop() {}

func (l *link) Close() {
	l.fail(errLinkClosed)
	l.conn.Close()
}
