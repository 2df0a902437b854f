package server_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/server/servertest"
	"github.com/apogeemq/apogee/internal/sim/network"
	"github.com/apogeemq/apogee/internal/wire"
)

// rig has the Remoting, gRPC and HTTP clients of a server's tests.
type rig struct {
	*servertest.Rig
	skew atomic.Int64 // Of the wall clock.
}

// run gives test a running server. Time passes at once while everything waits.
func run(t *testing.T, test func(*rig), options ...func(*server.Config)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Rig: servertest.New(t, new(network.Network))}
		r.Config.Clock = r.clock
		for _, option := range options {
			option(&r.Config)
		}
		r.Start()
		defer r.Stop()
		test(r)
	})
}

func smallSegments(c *server.Config) { c.SegmentSize = 4 << 10 }

func (r *rig) clock() time.Time { return time.Now().Add(time.Duration(r.skew.Load())) }

// sleepSwitchedOff lets a long time pass, which a running server would tick
// through, and gives the server a few seconds to catch up.
func (r *rig) sleepSwitchedOff(d time.Duration) {
	r.Helper()
	r.Stop()
	time.Sleep(d)
	r.Start()
	time.Sleep(3 * time.Second)
}

func (r *rig) hasFirstSegment() bool {
	return slices.Contains(r.Disk.Files("/data/log"), "/data/log/0000000001.log")
}

func (r *rig) connect() *conn { return r.dial(r.Server.Addresses().Broker) }

func (r *rig) nameServer() *conn { return r.dial(r.Server.Addresses().NameServer) }

func (r *rig) dial(address netip.AddrPort) *conn {
	c := &conn{T: r.T, socket: r.Socket(address), waiting: map[int32]chan frame{}, pushed: make(chan frame, 1000), closed: make(chan struct{})}
	go c.readAll()
	return c
}

type fields map[string]any

type request struct {
	code     wire.Code
	fields   fields
	body     any // Bytes, a string, or else a value for JSON.
	flags    wire.Flags
	encoding wire.Encoding
	version  int32 // The server's own if 0.
}

func (q request) with(name string, value any) request {
	q.fields[name] = value
	return q
}

func (q request) encode(opaque int32) []byte {
	e := wire.Begin(nil, wire.Header{Encoding: q.encoding, Code: q.code, Version: cmp.Or(q.version, wire.Version), Opaque: opaque, Flags: q.flags})
	for name, value := range q.fields {
		e.Text(name, fmt.Sprint(value))
	}
	switch body := q.body.(type) {
	case nil:
		return e.End(nil)
	case []byte:
		return e.End(body)
	case string:
		return e.End([]byte(body))
	default:
		encoded, _ := json.Marshal(body)
		return e.End(encoded)
	}
}

// frame is a reply, or a request from the server.
type frame struct {
	wire.Header
	fields map[string]string
	body   []byte
}

func (f frame) number(name string) int64 {
	n, err := strconv.ParseInt(f.fields[name], 10, 64)
	if err != nil {
		panic(fmt.Sprintf("no number %s in %+v", name, f))
	}
	return n
}

// position returns the one inside a send's message id.
func (f frame) position() int64 {
	id := f.fields["msgId"]
	position, _ := strconv.ParseInt(id[len(id)-16:], 16, 64)
	return position
}

func (f frame) messages() (messages []message.Stored) {
	for rest := f.body; len(rest) > 0; {
		m, after, err := message.Cut(rest)
		if err != nil {
			panic(err)
		}
		messages, rest = append(messages, m), after
	}
	return messages
}

// bodies joins the messages' bodies with spaces.
func (f frame) bodies() string {
	var bodies []string
	for _, m := range f.messages() {
		bodies = append(bodies, string(m.Body()))
	}
	return strings.Join(bodies, " ")
}

type conn struct {
	*testing.T
	socket net.Conn
	pushed chan frame // Requests from the server, and replies to nothing.
	closed chan struct{}

	mu      sync.Mutex
	opaque  int32
	waiting map[int32]chan frame
}

func (c *conn) readAll() {
	defer close(c.closed)
	var stream wire.Stream
	for f := new(wire.Frame); stream.Read(c.socket, f) == nil; {
		got := frame{f.Header, map[string]string{}, append([]byte(nil), f.Body...)}
		for _, field := range f.Fields {
			got.fields[string(field.Name)] = string(field.Value)
		}
		c.mu.Lock()
		to := c.pushed
		if waiter := c.waiting[f.Opaque]; f.IsReply() && waiter != nil {
			to = waiter
			delete(c.waiting, f.Opaque)
		}
		c.mu.Unlock()
		to <- got
	}
}

// start sends a request and does not wait.
func (c *conn) start(q request) <-chan frame {
	c.Helper()
	reply, err := c.tryStart(q)
	if err != nil {
		c.Fatal(err)
	}
	return reply
}

func (c *conn) tryStart(q request) (<-chan frame, error) {
	reply := make(chan frame, 1)
	c.mu.Lock()
	c.opaque++
	opaque := c.opaque
	c.waiting[opaque] = reply
	c.mu.Unlock()
	_, err := c.socket.Write(q.encode(opaque))
	return reply, err
}

func (c *conn) await(want wire.Code, reply <-chan frame) (got frame) {
	c.Helper()
	select {
	case got = <-reply:
	case <-c.closed:
		if len(reply) == 0 {
			c.Fatal("the connection was closed")
		}
		got = <-reply
	}
	if got.Code != want {
		c.Fatalf("got code %d (%s), want %d", got.Code, got.Remark, want)
	}
	return got
}

func (c *conn) expect(want wire.Code, q request) frame {
	c.Helper()
	return c.await(want, c.start(q))
}

func (c *conn) do(q request) frame {
	c.Helper()
	return c.expect(wire.Success, q)
}

// refuses expects a code, and a remark that names the cause.
func (c *conn) refuses(want wire.Code, cause string, q request) {
	c.Helper()
	if got := c.expect(want, q); !strings.Contains(got.Remark, cause) {
		c.Errorf("the remark %q does not mention %q", got.Remark, cause)
	}
}

// pushes returns what the server has sent unasked since the last call.
func (c *conn) pushes() (frames []frame) {
	synctest.Wait()
	for len(c.pushed) > 0 {
		frames = append(frames, <-c.pushed)
	}
	return frames
}

func (c *conn) isClosed() bool {
	synctest.Wait()
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}

func isPending(reply <-chan frame) bool {
	synctest.Wait()
	return len(reply) == 0
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
