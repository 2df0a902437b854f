package group

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/sim/client"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/sim/network"
)

const (
	dataDir  = "/data"
	logFiles = "log/*"
	// settleTime is the bound on liveness: this long after the last fault, the group is whole.
	settleTime = 10 * time.Second
	lookEvery  = 50 * time.Millisecond
)

var (
	clientIP    = netip.MustParseAddr("127.0.9.9")
	steadyQueue = client.Queue{Topic: client.SteadyTopic}
)

// world is some machines, their network and their clients' history.
type world struct {
	*testing.T
	client.Target
	network network.Network
	config  server.Config
	// ghosts are servers that have been killed, and are winding down unseen.
	ghosts sync.WaitGroup

	mu       sync.Mutex
	rng      *rand.Rand
	machines []*machine
	leaders  map[[2]uint64]uint64 // By epoch and term.
	story    strings.Builder
}

// machine is an address and a disk, with at times a running server.
type machine struct {
	*world
	ip       netip.Addr
	config   server.Config
	disk     *disk.Disk
	host     *network.Host
	server   *server.Server
	stopping *server.Server
	skew     atomic.Int64
	forget   func() // Ends what the test has attached to the server.
}

// inWorld runs a scenario on fake time. A goroutine that outlives it fails the test.
func inWorld(t *testing.T, seed uint64, retention time.Duration, scenario func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, rng: rand.New(rand.NewPCG(seed, 0)), config: server.DefaultConfig(), leaders: map[[2]uint64]uint64{}}
		w.config.DataDir, w.config.Retention, w.config.SegmentSize, w.config.DiskReserve = dataDir, retention, 8<<10, 64<<10
		w.network.Latency = func() time.Duration { return w.upTo(2 * time.Millisecond) }
		clients := w.network.Host(clientIP)
		w.History, w.Dial = history.New(time.Now, retention), func(to netip.AddrPort) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			return clients.Dial(ctx, "tcp", to.String())
		}
		defer func() {
			for _, m := range w.all() {
				m.kill()
			}
			if w.ghosts.Wait(); t.Failed() {
				t.Log("\n" + w.story.String())
			}
			time.Sleep(time.Minute) // For the timers that end by themselves.
		}()
		scenario(w)
	})
}

// scene is inWorld for a scenario that is not left to chance.
func scene(t *testing.T, retention time.Duration, scenario func(*world)) {
	t.Parallel()
	inWorld(t, 1, retention, scenario)
}

func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.story.Write(line)
}

func (w *world) tell(format string, args ...any) {
	fmt.Fprintf(w, "time=%s ---- %s\n", time.Now().Format(time.RFC3339Nano), fmt.Sprintf(format, args...))
}

func (w *world) told() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.story.String()
}

func (w *world) must(doing string, err error) {
	w.Helper()
	if err != nil {
		w.Fatalf("%s: %v", doing, err)
	}
}

func (w *world) mustSay(err error, words string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		w.Fatalf("got %v, want an error with %q", err, words)
	}
}

func (w *world) intN(n int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.rng.IntN(n)
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.intN(int(d))) }

func (w *world) ownRNG() *rand.Rand { return rand.New(rand.NewPCG(uint64(w.intN(1<<62)), 0)) }

func (w *world) all() []*machine {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.machines)
}

func (w *world) running() []*machine {
	return slices.DeleteFunc(w.all(), func(m *machine) bool { return m.server == nil })
}

// eventually waits for a condition for as long as a group may take to settle.
func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(settleTime); !holds(); time.Sleep(lookEvery) {
		if time.Now().After(deadline) {
			for _, m := range w.running() {
				w.tell("%s sees %+v", m.ip, m.node().Status(w.Context()))
			}
			w.Fatalf("not within %v: %s", settleTime, what)
		}
	}
}

func (w *world) newMachine() *machine {
	w.mu.Lock()
	defer w.mu.Unlock()
	m := &machine{world: w, ip: netip.AddrFrom4([4]byte{127, 0, 0, byte(len(w.machines) + 1)}), config: w.config, disk: disk.New()}
	w.machines = append(w.machines, m)
	return m
}

// newVoters makes machines that name each other as their peers.
func (w *world) newVoters(count int) (voters []*machine) {
	var peers []string
	for range count {
		voters = append(voters, w.newMachine())
		peers = append(peers, voters[len(voters)-1].address())
	}
	for _, m := range voters {
		m.config.Peers = peers
	}
	return voters
}

// found starts a group, and returns its leader and then the others.
func (w *world) found(count int) []*machine {
	w.Helper()
	voters := w.newVoters(count)
	for _, m := range voters {
		m.start()
	}
	w.must("init", voters[w.intN(count)].node().Init(w.Context()))
	leader := w.settle()
	return append([]*machine{leader}, slices.DeleteFunc(voters, func(m *machine) bool { return m == leader })...)
}

func (w *world) leader() *machine {
	var leader *machine
	for _, m := range w.running() {
		if v := m.view(); v.Role == cluster.Leading && (leader == nil || v.Term > leader.view().Term) {
			leader = m
		}
	}
	return leader
}

// isWhole reports whether every member runs, has its place and follows one leader.
func (w *world) isWhole() bool {
	leader := w.leader()
	if leader == nil {
		return false
	}
	for _, member := range leader.view().Members {
		i := slices.IndexFunc(w.running(), func(m *machine) bool { return m.view().Self.ID == member.ID })
		if i < 0 || !member.Voter && !member.Slave {
			return false
		}
		if v := w.running()[i].view(); v.Leader == nil || v.Leader.ID != leader.view().Self.ID || len(v.Members) != len(leader.view().Members) {
			return false
		}
	}
	return true
}

// settle waits until the group is whole, and points the clients at its leader.
func (w *world) settle() *machine {
	w.Helper()
	w.eventually("the group is whole", w.isWhole)
	leader := w.leader()
	w.Target = leader.target()
	return leader
}

func (m *machine) target() client.Target {
	t := m.Target
	t.Broker, t.NameServer = netip.AddrPortFrom(m.ip, m.config.BrokerPort), netip.AddrPortFrom(m.ip, m.config.NameServerPort)
	return t
}

func (m *machine) address() string     { return netip.AddrPortFrom(m.ip, m.config.BrokerPort+1).String() }
func (m *machine) node() *cluster.Node { return m.server.Member() }
func (m *machine) view() *cluster.View { return m.node().View() }

func (m *machine) tryStart() error {
	m.host = m.network.Host(m.ip)
	c := m.config
	c.IP, c.FS, c.Listen, c.Dial = m.ip, m.disk, m.host.Listen, m.host.Dial
	c.Clock = func() time.Time { return time.Now().Add(time.Duration(m.skew.Load())) }
	c.Log = slog.New(slog.NewTextHandler(m.world, nil)).With("at", m.ip)
	stopSlowing := m.disk.Intercept(func(op disk.Op) error {
		if op.Is(disk.Sync, logFiles) {
			time.Sleep(m.upTo(2 * time.Millisecond))
		}
		return nil
	})
	s, err := server.Start(context.Background(), c)
	if err != nil {
		stopSlowing()
		return err
	}
	m.server = s
	watching, stopWatching := context.WithCancel(context.Background())
	m.forget = func() {
		stopWatching()
		stopSlowing()
	}
	go m.watchLeaders(watching, s.Member())
	return nil
}

func (w *world) watchLeaders(ctx context.Context, node *cluster.Node) {
	for ctx.Err() == nil {
		v := node.View()
		if reign := [2]uint64{v.Group + v.Epoch, v.Term}; v.Role == cluster.Leading {
			w.mu.Lock()
			if other, taken := w.leaders[reign]; taken && other != v.Self.ID {
				w.Errorf("term %d has two leaders", v.Term)
			}
			w.leaders[reign] = v.Self.ID
			w.mu.Unlock()
		}
		select {
		case <-v.Changed:
		case <-ctx.Done():
		}
	}
}

func (w *world) reigns() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.leaders)
}

func (m *machine) start() { m.Helper(); m.must("start", m.tryStart()) }

func (m *machine) tryStop() error {
	s := m.server
	m.server = nil
	defer m.forget()
	return s.Close()
}

func (m *machine) stop() { m.Helper(); m.must("stop", m.tryStop()) }

// failure waits until the server gives up, and returns why.
func (m *machine) failure() error {
	m.Helper()
	m.eventually("the member stops", m.hasFailed)
	return m.tryStop()
}

func (m *machine) hasFailed() bool {
	select {
	case <-m.server.Failed():
		return true
	default:
		return false
	}
}

func (m *machine) kill() { m.crash((*disk.Disk).Kill) }
func (m *machine) powerCut() {
	m.crash(func(d *disk.Disk) *disk.Disk { return d.PowerCut(m.ownRNG()) })
}
func (m *machine) wipe() { m.kill(); m.disk = disk.New() }

func (m *machine) crash(leave func(*disk.Disk) *disk.Disk) {
	if s := m.server; s != nil {
		m.host.Die()
		m.forget()
		m.server, m.disk = nil, leave(m.disk)
		m.History.Fault()
		m.beginStop(s)
	}
}

// beginStop does not let a second Close wait for the first, which would stop fake time.
func (m *machine) beginStop(s *server.Server) {
	if s != nil && s != m.stopping {
		m.stopping = s
		m.ghosts.Go(func() { _ = s.Close() })
	}
}

// cutOff parts a machine from some addresses in both directions.
func (m *machine) cutOff(from ...netip.Addr) (heal func()) {
	var heals []func()
	for _, other := range from {
		if other != m.ip {
			heals = append(heals, m.network.Cut(m.ip, other), m.network.Cut(other, m.ip))
		}
	}
	m.History.Fault()
	return inTurn(heals...)
}

func inTurn(steps ...func()) func() {
	return func() {
		for _, step := range steps {
			step()
		}
	}
}

func (w *world) ips() (ips []netip.Addr) {
	for _, m := range w.all() {
		ips = append(ips, m.ip)
	}
	return ips
}

// sendSome has messages acknowledged through this machine.
func (m *machine) sendSome(count int) {
	m.Helper()
	for range count {
		m.must("send", m.target().MustAccept(m.Send(steadyQueue, 1000)))
	}
}

func (m *machine) do(call client.Call) (client.Result, error) {
	c, err := m.target().Connect()
	if err != nil {
		return client.Result{}, err
	}
	defer c.Close()
	return c.Do(call)
}
