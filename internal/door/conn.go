package door

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"
)

const (
	// strangerTime and strangerBytes are what a connection may use before it shows an
	// account. A classic client's first request may be a whole message, signed as one.
	strangerTime  = 30 * time.Second
	strangerBytes = 8 << 20
	unmetered     = -1
)

var (
	errStrangerTime  = fmt.Errorf("it showed no valid credentials within %v", strangerTime)
	errStrangerBytes = errors.New("it sent too much without valid credentials")
	errEvicted       = errors.New("it has shown no credentials, and its place is needed")
)

// Conn is a connection that a port has let in. It reads and writes clear text.
type Conn struct {
	net.Conn
	keeper *Keeper
	room   *Room
	seat

	socket        meter
	local, remote net.Addr
	secure        *tls.Conn
	tls           *tls.ConnectionState
	// byMember says that a member has opened it, and onBehalf that it did so for a client.
	byMember, onBehalf bool

	known, hasAccount, passedOn atomic.Bool
	deadline                    atomic.Pointer[time.Timer]
	open                        context.Context
	end                         context.CancelFunc
}

func newConn(k *Keeper, room *Room, socket net.Conn) *Conn {
	c := &Conn{keeper: k, room: room, local: socket.LocalAddr(), remote: socket.RemoteAddr()}
	c.socket.Conn, c.socket.owner, c.Conn = socket, c, &c.socket
	c.open, c.end = context.WithCancel(context.Background())
	return c
}

// LocalAddr is the address that the client reached, on whichever member.
func (c *Conn) LocalAddr() net.Addr { return c.local }

// RemoteAddr is the client's, whoever has passed its connection on.
func (c *Conn) RemoteAddr() net.Addr { return c.remote }

// TLS is nil for clear text.
func (c *Conn) TLS() *tls.ConnectionState { return c.tls }

// IsMember reports whether the other end has proved that it belongs to the cluster,
// and speaks for itself. Any connection may be asked, and nil too.
func IsMember(conn net.Conn) bool {
	c, _ := conn.(*Conn)
	return c != nil && c.byMember && !c.onBehalf
}

// Context ends when the connection is closed.
func (c *Conn) Context() context.Context { return c.open }

// Close never waits.
func (c *Conn) Close() error {
	c.end()
	c.room.leave(c)
	c.stopClock()
	return c.socket.Close()
}

// CloseWrite ends our side, and leaves the client's open.
func (c *Conn) CloseWrite() error {
	if c.secure != nil {
		return c.secure.CloseWrite()
	}
	if half, ok := c.socket.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Identify says that a request had valid credentials, which lifts the limits on
// strangers. The connection counts against the share of the first account that is
// named. If that is used up, the caller must refuse the request and close.
// It is cheap to repeat.
func (c *Conn) Identify(account string) error {
	if c.hasAccount.Load() || account == "" && c.known.Load() {
		return nil
	}
	if !c.room.settle(c, account) {
		c.keeper.config.Refused("account-" + c.room.name)
		return fmt.Errorf("%w: account %s has its share of the %d that this server takes; close some", ErrFull, account, c.room.limit)
	}
	if c.known.Store(true); account != "" {
		c.hasAccount.Store(true)
	}
	c.socket.allowance.Store(unmetered)
	c.stopClock()
	return nil
}

// IsStranger reports whether the limits on those without credentials still hold.
func (c *Conn) IsStranger() bool { return !c.known.Load() }

// PassOn says that the leader sees the credentials, and closes the connection if there are none.
func (c *Conn) PassOn() {
	c.passedOn.Store(true)
	c.socket.allowance.Store(unmetered)
}

// Double reports whether a second socket may be kept open for this connection from now on.
func (c *Conn) Double() bool { return c.takeSeat(2) }

func (c *Conn) takeSeat(weight int) bool {
	evicted, ok := c.room.take(c, weight)
	if evicted != nil {
		evicted.expel("unauthenticated-"+c.room.name, errEvicted)
	}
	if !ok {
		c.keeper.config.Refused(c.room.name)
	}
	return ok
}

func (c *Conn) startClock() {
	c.deadline.Store(time.AfterFunc(strangerTime, func() {
		if c.passedOn.Load() {
			_ = c.Identify("") // Only an account can be refused.
		} else if !c.known.Load() && c.open.Err() == nil {
			c.expel("unauthenticated-time", errStrangerTime)
		}
	}))
}

func (c *Conn) stopClock() {
	if timer := c.deadline.Swap(nil); timer != nil {
		timer.Stop()
	}
}

func (c *Conn) expel(limit string, reason error) {
	c.keeper.config.Refused(limit)
	// The socket's own address, since a header may be changing the other just now.
	c.keeper.complain(c.socket.RemoteAddr(), reason)
	c.Close()
}

// meter counts the bytes of a stranger.
type meter struct {
	net.Conn
	owner     *Conn
	allowance atomic.Int64
}

func (m *meter) Read(b []byte) (int, error) {
	left := m.allowance.Load()
	if left == unmetered {
		return m.Conn.Read(b)
	}
	if left == 0 {
		m.owner.expel("unauthenticated-bytes", errStrangerBytes)
		return 0, errStrangerBytes
	}
	n, err := m.Conn.Read(b[:min(int64(len(b)), left)])
	m.allowance.CompareAndSwap(left, left-int64(n))
	return n, err
}
