package sim

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/sim/client"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/sim/network"
	"github.com/apogeemq/apogee/internal/sim/tally"
)

const (
	dataDir      = "/data"
	logDir       = dataDir + "/log"
	indexDir     = dataDir + "/index"
	stateDir     = dataDir + "/state"
	segmentFiles = "log/*.log" // Pebble's files may end in .log too.

	segmentSize = 4 << 10
	diskReserve = 1 << 20

	shortRetention = 20 * time.Second
	longRetention  = 72 * time.Hour
)

var (
	workload = client.Workload{Steps: 10, Pause: 60 * time.Millisecond, MaxBody: 400}
	// oneWorkload is far less than a workload achieves, whatever its seed.
	oneWorkload = history.Floor{Sends: 10, Faults: 1}
	steadyQueue = client.Queue{Topic: client.SteadyTopic}
)

// A machine is a disk, the history of the clients that used it, and at times a running server.
type machine struct {
	run
	client.Target
	disk   *disk.Disk
	config server.Config
	server *server.Server
	logs   *logBuffer
	story  string // What has been done to it, for a failure's message.
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (r run) newMachine(retention time.Duration) *machine {
	config := server.DefaultConfig()
	config.DataDir, config.Clock = dataDir, time.Now
	config.Retention, config.SegmentSize, config.DiskReserve = retention, segmentSize, diskReserve
	return &machine{
		run: r, Target: client.Target{History: history.New(time.Now, retention)},
		disk: disk.New(), config: config, logs: &logBuffer{}, story: "a new machine",
	}
}

func (m *machine) failf(format string, args ...any) {
	m.Helper()
	if m.server != nil {
		_ = m.tryStop()
	}
	m.Fatalf("%s\nstory: %s\nfiles: %s\nlogs:\n%s", fmt.Sprintf(format, args...), m.story, m.disk.Files(dataDir), m.logs)
}

func (m *machine) must(doing string, err error) {
	m.Helper()
	if err != nil {
		m.failf("%s: %v", doing, err)
	}
}

func (m *machine) tryStart() error {
	var loopback network.Network
	m.config.FS, m.config.Listen = m.disk, loopback.Listen
	m.config.Log = slog.New(slog.NewTextHandler(m.logs, nil))
	started, err := server.Start(context.Background(), m.config)
	if err != nil {
		return err
	}
	tally.Add("starts", 1)
	addresses := started.Addresses()
	m.server, m.Dial, m.NameServer, m.Broker = started, loopback.Dial, addresses.NameServer, addresses.Broker
	return nil
}

func (m *machine) tryStop() error {
	running := m.server
	m.server = nil
	return running.Close()
}

func (m *machine) tryCheck() error {
	_, err := server.Check(m.disk, dataDir)
	return err
}

func (m *machine) start() { m.Helper(); m.must("start", m.tryStart()) }
func (m *machine) stop()  { m.Helper(); m.must("stop", m.tryStop()) }
func (m *machine) check() { m.Helper(); m.must("check", m.tryCheck()) }
func (m *machine) work()  { m.Helper(); m.must("workload", workload.Run(m.Target, m.rng)) }
func (m *machine) audit() { m.Helper(); m.must("audit", m.Audit(m.rng)) }
func (m *machine) send()  { m.Helper(); m.must("send", m.MustAccept(m.Send(steadyQueue, 100))) }

func (m *machine) verify(floor history.Floor) {
	m.Helper()
	m.must("verify", m.Verify(m.rng, floor))
	tally.Add("histories checked", 1)
}

// workPastRetention goes on until the first segments have been deleted.
func (m *machine) workPastRetention() {
	m.Helper()
	m.work()
	oldest := m.segments()[0]
	time.Sleep(m.config.Retention / 2)
	m.work()
	for deadline := time.Now().Add(10 * m.config.Retention); m.segments()[0] == oldest; time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			m.failf("%s never expired", oldest)
		}
	}
	m.work()
}

func (m *machine) hasFailed() bool {
	select {
	case <-m.server.Failed():
		return true
	default:
		return false
	}
}

// mustRecover shows that the broker starts unaided, has kept every promise, and leaves sound files.
func (m *machine) mustRecover() {
	m.Helper()
	if m.History.Count(history.Send, history.OK) > 0 { // Otherwise there may be no log to check yet.
		m.check()
	}
	m.start()
	m.verify(history.Floor{Faults: 1})
	m.stop()
	m.check()
}

func (m *machine) segments() (paths []string) {
	for _, path := range m.disk.Files(logDir) {
		if strings.HasSuffix(path, ".log") {
			paths = append(paths, path)
		}
	}
	return paths
}
