package relay

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/sim/network"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

const maxConnections = 100

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// rig is three members whose views the test sets, in front of brokers that only take notes.
type rig struct {
	t       fataler
	network network.Network
	a, b, c *member
	term    uint64
	users   []*user
}

// inRig starts with a leading.
func inRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) { runRig(t, test) })
}

func runRig(t fataler, test func(*rig)) {
	r := &rig{t: t}
	r.a, r.b, r.c = r.newMember(1), r.newMember(2), r.newMember(3)
	defer r.close()
	r.elect(r.a, r.members()...)
	test(r)
}

func (r *rig) members() []*member { return []*member{r.a, r.b, r.c} }

func (r *rig) close() {
	for _, u := range r.users {
		u.conn.Close()
	}
	for _, m := range r.members() {
		m.thaw()
	}
	for _, m := range r.members() {
		m.stop()
		if carried, remembered := m.relay.carried.Load()+m.relay.held.Load(), m.relay.remembered.Load(); carried != 0 || remembered != 0 {
			r.t.Fatalf("member %d still counts %d bytes of requests and %d of heartbeats", m.self.ID, carried, remembered)
		}
	}
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

// elect begins a term, of which only some members learn.
func (r *rig) elect(leader *member, informed ...*member) {
	r.term++
	for _, m := range informed {
		if m == leader {
			m.see(cluster.Leading, leader)
		} else {
			m.see(cluster.Following, leader)
		}
	}
	synctest.Wait()
}

// member implements cluster.Group.
type member struct {
	rig     *rig
	self    cluster.Member
	view    atomic.Pointer[cluster.View]
	changed chan struct{}
	relay   *Relay
	address netip.AddrPort
	stop    func()

	mu       sync.Mutex
	frozen   chan struct{} // The broker takes nothing until it is closed.
	mute     bool          // The broker takes requests and answers none.
	refusing bool
	handled  []string
	sessions []*noteTaker
	streams  []net.Conn // That others have dialled to it.
}

func (r *rig) newMember(id byte) *member {
	ip := netip.AddrFrom4([4]byte{127, 0, 0, id})
	m := &member{rig: r, address: netip.AddrPortFrom(ip, 10000+uint16(id))}
	m.self = cluster.Member{ID: uint64(id), Address: netip.AddrPortFrom(ip, 10912).String()}
	m.see(cluster.Following, nil)
	book, err := advertise.NewBook(context.Background(), nil, m.address.Port(), nil)
	r.must(err)
	listener, err := r.network.Listen("tcp", m.address.String())
	r.must(err)

	log := slog.New(slog.DiscardHandler)
	keeper, err := door.NewKeeper(door.Config{Closed: func() bool { return false }, Refused: func(string) {}, Log: log})
	r.must(err)
	listener = keeper.Guard(listener, door.Port{Room: door.NewRoom("connections", maxConnections), Silence: transport.IdleLimit, Refuse: transport.Refuse})
	clients := transport.NewServer(func(string) {}, log)
	m.relay = New(m, m.openSession, book, log)
	clients.Serve(listener, m.relay.OpenClient)
	clients.Serve(m.Listen(Service), m.relay.OpenGuest)
	m.stop = sync.OnceFunc(func() {
		clients.Stop()
		m.relay.Close()
	})
	return m
}

func (m *member) see(role cluster.Role, leader *member) {
	last := m.changed
	m.changed = make(chan struct{})
	view := &cluster.View{Term: m.rig.term, Role: role, Self: m.self, Changed: m.changed}
	if leader != nil {
		view.Leader = &leader.self
	}
	if m.view.Store(view); last != nil {
		close(last)
	}
}

func (m *member) View() *cluster.View { return m.view.Load() }

func (m *member) Dial(_ context.Context, to cluster.Member, _ string) (net.Conn, error) {
	stream, err := m.rig.network.Dial(netip.MustParseAddrPort(to.Address))
	if err == nil {
		target := m.rig.members()[to.ID-1]
		target.set(func() { target.streams = append(target.streams, stream) })
	}
	return stream, err
}

func (m *member) Listen(string) net.Listener {
	listener, err := m.rig.network.Listen("tcp", m.self.Address)
	m.rig.must(err)
	return listener
}

func (m *member) set(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *member) freeze() { m.set(func() { m.frozen = make(chan struct{}) }) }

func (m *member) thaw() {
	m.set(func() {
		if m.frozen != nil {
			close(m.frozen)
			m.frozen = nil
		}
	})
}

func (m *member) cutStreams() {
	m.set(func() {
		for _, stream := range m.streams {
			stream.Close()
		}
	})
	synctest.Wait()
}

// took returns the bodies of the requests that the member's broker has had.
func (m *member) took() (bodies []string) {
	synctest.Wait()
	m.set(func() { bodies = slices.Clone(m.handled) })
	return bodies
}

func (m *member) mustHaveTaken(want ...string) {
	m.rig.t.Helper()
	if got := m.took(); !slices.Equal(got, want) {
		m.rig.t.Fatalf("the broker of member %d took %q, want %q", m.self.ID, got, want)
	}
}

// noteTaker is a broker's session. It holds pulls, and echoes anything else.
type noteTaker struct {
	*member
	conn *transport.Conn
	held []wire.Header
}

func (m *member) openSession(conn *transport.Conn) transport.Session {
	s := &noteTaker{member: m, conn: conn}
	m.set(func() { m.sessions = append(m.sessions, s) })
	return s
}

func (s *noteTaker) Handle(f *wire.Frame) {
	var frozen chan struct{}
	if s.set(func() { frozen = s.frozen }); frozen != nil {
		<-frozen
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handled = append(s.handled, string(f.Body[:min(len(f.Body), 100)]))
	switch args := f.Args(); {
	case s.mute || f.IsReply():
	case s.refusing:
		s.conn.Answer(f.Header, transport.Answer{Code: wire.NoPermission})
	case f.Code == wire.PullMessage && args.Int32("sysFlag")&wire.PullMayWait != 0 && f.Flags&wire.FlagRepeated == 0:
		s.held = append(s.held, f.Header)
	default:
		s.conn.Answer(f.Header, transport.Answer{Remark: "echo", Body: slices.Concat(f.Body, make([]byte, args.OptionalInt32("padding"))), Fields: func(e *wire.Encoder) {
			e.Int("by", int64(s.self.ID))
			e.Text("remote", s.conn.Remote.String())
			e.Text("reached", s.conn.Reached.String())
			e.Int("repeated", int64(f.Flags&wire.FlagRepeated))
			e.Bytes("topic", f.Field("b"))
		}})
	}
}

func (s *noteTaker) answerHeld(code wire.Code) {
	for _, request := range s.held {
		s.conn.Answer(request, transport.Answer{Code: code})
	}
	s.held = nil
}

func (s *noteTaker) Release() { s.answerHeld(wire.PullRetryImmediately) }
func (s *noteTaker) Stop()    { s.answerHeld(wire.ServiceNotAvailable) }

func (s *noteTaker) Close() {
	s.set(func() { s.sessions = slices.DeleteFunc(s.sessions, func(other *noteTaker) bool { return other == s }) })
}

// user is a client's connection.
type user struct {
	rig    *rig
	conn   net.Conn
	stream wire.Stream
	opaque int32
}

func (r *rig) connect(m *member) *user {
	conn, err := r.network.Dial(m.address)
	r.must(err)
	u := &user{rig: r, conn: conn}
	r.users = append(r.users, u)
	return u
}

// call is a request. Its body names it.
type call struct {
	wire.Header
	body   string
	fields map[string]string
}

func plain(code wire.Code, body string) call {
	return call{Header: wire.Header{Code: code}, body: body}
}

func send(body string) call {
	return call{wire.Header{Code: wire.SendMessageV2}, body, map[string]string{"b": "orders", "i": "UNIQ_KEY\x01A1\x02"}}
}

func longPull() call {
	const flags = wire.PullCommitsOffset | wire.PullMayWait | wire.PullHasSubscription
	return call{wire.Header{Code: wire.PullMessage}, "pull", map[string]string{"sysFlag": fmt.Sprint(flags)}}
}

func (c call) oneWay() call {
	c.Flags = wire.FlagOneWay
	return c
}

func (c call) with(name, value string) call {
	c.fields[name] = value
	return c
}

func (c call) encode() []byte {
	e := wire.Begin(nil, c.Header)
	for name, value := range c.fields {
		e.Text(name, value)
	}
	return e.End([]byte(c.body))
}

func (u *user) write(c call) error {
	if !c.IsReply() {
		u.opaque += 7
		c.Opaque = u.opaque
	}
	_, err := u.conn.Write(c.encode())
	return err
}

func (u *user) ask(calls ...call) {
	u.rig.t.Helper()
	for _, c := range calls {
		u.rig.must(u.write(c))
	}
	synctest.Wait()
}

func (u *user) read() (*wire.Frame, error) {
	f := new(wire.Frame)
	u.rig.must(u.conn.SetReadDeadline(time.Now().Add(time.Minute)))
	return f, u.stream.Read(u.conn, f)
}

// expect reads a frame, and checks how long that took.
func (u *user) expect(code wire.Code, after time.Duration) *wire.Frame {
	u.rig.t.Helper()
	began := time.Now()
	f, err := u.read()
	if took := time.Since(began); err != nil || f.Code != code || took != after {
		u.rig.t.Fatalf("got %+v and %v after %v, want code %d after %v", f.Header, err, took, code, after)
	}
	return f
}

func (u *user) expectHangUp() {
	u.rig.t.Helper()
	began := time.Now()
	if f, err := u.read(); err == nil || time.Since(began) > patience+time.Second {
		u.rig.t.Fatalf("got %+v and %v after %v, want a hang-up", f.Header, err, time.Since(began))
	}
}
