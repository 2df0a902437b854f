//go:build unix

package faults

import (
	"context"
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/sim/client"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/test/harness"
)

// patience only ends a test that hangs.
const patience = time.Minute

var (
	seed = flag.Uint64("seed", 1, "the seed of workloads and of the times of faults")

	briefLoad   = client.Workload{Steps: 50, MaxBody: 1000}
	endlessLoad = client.Workload{Steps: math.MaxInt, MaxBody: 8000}
	steadyQueue = client.Queue{Topic: client.SteadyTopic}
)

// A broker is the binary under test, and the history of its clients over all its runs.
type broker struct {
	*harness.Apogee
	t      *testing.T
	target client.Target
	rng    *rand.Rand
}

func serve(t *testing.T, config harness.ApogeeConfig) *broker {
	t.Helper()
	t.Logf("seed %d", *seed)
	a := harness.Serve(t, config)
	return &broker{a, t, client.Target{
		Dial:       func(to netip.AddrPort) (net.Conn, error) { return net.DialTimeout("tcp", to.String(), patience) },
		NameServer: netip.MustParseAddrPort(a.NameServer),
		Broker:     netip.MustParseAddrPort(a.Broker),
		History:    history.New(time.Now, 72*time.Hour),
	}, rand.New(rand.NewPCG(*seed, 0))}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

func (b *broker) restart()   { b.t.Helper(); must(b.t, b.Restart(within(b.t, patience))) }
func (b *broker) terminate() { b.t.Helper(); must(b.t, b.Terminate(within(b.t, patience))) }
func (b *broker) work()      { b.t.Helper(); must(b.t, briefLoad.Run(b.target, b.rng)) }

func (b *broker) verify(floor history.Floor) {
	b.t.Helper()
	must(b.t, b.target.Verify(b.rng, floor))
}

func (b *broker) acknowledged() int { return b.target.History.Count(history.Send, history.OK) }

// awaitSends returns once the load that runs meanwhile has had that many more sends acknowledged.
func (b *broker) awaitSends(count int) {
	b.t.Helper()
	ctx, goal := within(b.t, patience), b.acknowledged()+count
	for b.acknowledged() < goal {
		select {
		case <-time.After(time.Millisecond):
		case <-ctx.Done():
			b.t.Fatalf("the load stalled at %d of %d sends", b.acknowledged(), goal)
		}
	}
}

// dial opens a connection that the test writes to by hand.
func (b *broker) dial(address string) *net.TCPConn {
	b.t.Helper()
	conn, err := net.DialTimeout("tcp", address, patience)
	must(b.t, err)
	b.t.Cleanup(func() { conn.Close() })
	must(b.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn.(*net.TCPConn)
}

type outcome struct {
	status         int
	stdout, stderr string
}

// apogee runs a command that ends by itself.
func apogee(t *testing.T, args ...string) outcome {
	t.Helper()
	path, err := harness.Binary()
	must(t, err)
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(within(t, patience), path, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	harness.DieWithParent(cmd)
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		must(t, err)
	}
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (o outcome) mustFailInOneLine(t *testing.T, naming ...string) {
	t.Helper()
	if o.status != 1 || o.stdout != "" || strings.Count(o.stderr, "\n") != 1 {
		t.Fatalf("want status 1 and one line of error, got %+v", o)
	}
	for _, name := range naming {
		if !strings.Contains(o.stderr, name) {
			t.Errorf("%q does not name %q", o.stderr, name)
		}
	}
}

func (b *broker) mustCheckOut() {
	b.t.Helper()
	if o := apogee(b.t, "check", b.Config.DataDir); o.status != 0 || o.stderr != "" || !strings.Contains(o.stdout, "is sound") {
		b.t.Fatalf("check gives %+v", o)
	}
}
