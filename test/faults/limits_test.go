//go:build linux

package faults

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
)

func TestFileSizeLimitStopsTheBrokerAndLosesNothing(t *testing.T) {
	const limit = 1 << 20
	b := serve(t, harness.ApogeeConfig{})
	b.work()
	must(t, unix.Prlimit(b.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limit, Max: limit}, nil))
	b.target.History.Fault()
	load := endlessLoad
	load.Steps = limit / 1000 // Several times the limit.
	must(t, load.Run(b.target, b.rng))
	must(t, b.WaitForLine(within(t, patience), func(line string) bool {
		return strings.Contains(line, b.Config.DataDir) && strings.Contains(line, unix.EFBIG.Error())
	}))
	if err := b.Terminate(within(t, patience)); err == nil || !strings.Contains(err.Error(), "exit status 1") {
		t.Fatalf("the broker ended with %v", err)
	}
	b.mustCheckOut()
	b.restart()
	b.verify(history.Floor{Sends: briefLoad.Steps, Faults: 1})
}

func TestMoreConnectionsThanDescriptorsDoNotStopTheLog(t *testing.T) {
	const descriptors, sends, bodySize = 200, 48, 256 << 10
	b := serve(t, harness.ApogeeConfig{
		Prefix: []string{"sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, descriptors), "sh"},
		Flags:  []string{"--max-size", "16MiB"},
	})
	good, err := b.target.Connect()
	must(t, err)
	defer good.Close()
	send := func() {
		if result, err := good.Do(b.target.Send(steadyQueue, bodySize)); err != nil || result.Code != wire.Success {
			t.Fatalf("a send got %+v and %v", result, err)
		}
	}
	send()

	var flood []net.Conn
	for range descriptors {
		flood = append(flood, b.dial(b.Broker), b.dial(b.NameServer), b.dial(b.HTTP))
	}
	b.target.History.Fault()
	for range sends {
		send()
	}
	for _, conn := range flood {
		conn.Close()
	}
	if segments, _ := filepath.Glob(filepath.Join(b.Config.DataDir, "log", "*.log")); len(segments) < 4 {
		t.Fatalf("the log has only %q", segments)
	}
	for ctx := within(t, patience); b.target.MustAccept(b.target.Send(steadyQueue, 1)) != nil; time.Sleep(10 * time.Millisecond) {
		must(t, ctx.Err())
	}
	b.verify(history.Floor{Sends: sends, Faults: 1})
	b.terminate()
	b.mustCheckOut()
}

func TestFloodOfLargeSendsKeepsMemoryBounded(t *testing.T) {
	const senders, mostBytes = 128, 256_000_000
	b := serve(t, harness.ApogeeConfig{Flags: []string{"--max-size", "256MiB"}})
	frame := b.target.Send(sideQueue, maxBody).AppendFrame(nil, 1)
	var flood errgroup.Group
	for range senders {
		conn := b.dial(b.Broker)
		flood.Go(func() error {
			if _, err := conn.Write(frame); err != nil {
				return err
			}
			if code, err := readReply(conn); code != wire.Success || err != nil {
				return fmt.Errorf("a send got code %d and %w", code, err)
			}
			return nil
		})
	}
	done := make(chan error, 1)
	go func() { done <- flood.Wait() }()
	peak := b.anonymousMemory()
	for ; len(done) == 0; time.Sleep(5 * time.Millisecond) {
		peak = max(peak, b.anonymousMemory())
	}
	must(t, <-done)
	if t.Logf("at most %d MB for %d MB of sends", peak/1e6, senders*maxBody/1_000_000); peak > mostBytes {
		t.Errorf("the broker held %d bytes, and may hold %d", peak, mostBytes)
	}
}

func (b *broker) anonymousMemory() int64 {
	used, err := anonymousMemory(b.PID())
	must(b.t, err)
	return used
}

func anonymousMemory(pid int) (int64, error) { return memoryOf(pid, "RssAnon") }

func memoryOf(pid int, kind string) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(string(status), kind+":")
	var kibibytes int64
	_, err = fmt.Sscan(value, &kibibytes)
	return kibibytes << 10, err
}
