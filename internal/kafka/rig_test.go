package kafka_test

import (
	"encoding/binary"
	"io"
	"net"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/server/servertest"
	"github.com/apogeemq/apogee/internal/sim/network"
)

// rig has the clients of Kafka's tests.
type rig struct{ *servertest.Rig }

// run gives test a running server. Time passes at once while everything waits.
func run(t *testing.T, test func(*rig), options ...func(*server.Config)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{servertest.New(t, new(network.Network), options...)}
		r.Start()
		defer r.Stop()
		test(r)
	})
}

func (r *rig) connect() *conn { return newConn(r.T, r.socket()) }

func (r *rig) socket() net.Conn { return r.Socket(r.Server.Addresses().Kafka) }

// conn is a client that sends what a test tells it to.
type conn struct {
	*testing.T
	socket      net.Conn
	correlation int32
	// replies is closed when the connection is.
	replies chan []byte
}

func newConn(t *testing.T, socket net.Conn) *conn {
	c := &conn{T: t, socket: socket, replies: make(chan []byte, 1000)}
	go func() {
		defer close(c.replies)
		for size := make([]byte, 4); ; {
			if _, err := io.ReadFull(socket, size); err != nil {
				return
			}
			reply := make([]byte, binary.BigEndian.Uint32(size))
			if _, err := io.ReadFull(socket, reply); err != nil {
				return
			}
			c.replies <- reply
		}
	}()
	return c
}

// sent is a request whose reply has not been read.
type sent struct {
	kmsg.Request
	correlation int32
}

// start writes requests at once, each in the version that it has, and does not wait.
func (c *conn) start(requests ...kmsg.Request) (all []sent) {
	var frames []byte
	for _, request := range requests {
		c.correlation++
		frames = kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(frames, request, c.correlation)
		all = append(all, sent{request, c.correlation})
	}
	_, _ = c.socket.Write(frames) // A closed connection shows when the reply is read.
	return all
}

// receive reads the next reply, which must be the one to a request.
func receive[R kmsg.Response](c *conn, request sent) R {
	c.Helper()
	reply, open := <-c.replies
	if !open {
		c.Fatalf("the connection was closed before the reply to %s", kmsg.NameForKey(request.Key()))
	}
	equal(c, "correlation id", int32(binary.BigEndian.Uint32(reply)), request.correlation)
	if reply = reply[4:]; request.IsFlexible() && request.Key() != kmsg.ApiVersions.Int16() {
		reply = reply[1:]
	}
	response := request.ResponseKind()
	if err := response.ReadFrom(reply); err != nil {
		c.Fatal(err)
	}
	return response.(R)
}

// ask sends a request and returns its reply.
func ask[R kmsg.Response](c *conn, request kmsg.Request) R {
	c.Helper()
	return receive[R](c, c.start(request)[0])
}

// isSilent reports whether no reply has come by the time that everything waits.
func (c *conn) isSilent() bool {
	synctest.Wait()
	return len(c.replies) == 0
}

// isClosed reports whether the server has closed the connection, with no reply left to read.
func (c *conn) isClosed() bool {
	synctest.Wait()
	select {
	case _, open := <-c.replies:
		return !open
	default:
		return false
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
