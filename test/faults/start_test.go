//go:build unix

package faults

import (
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/test/harness"
)

// tryServe runs a start that is meant to fail, on free ports unless flags say otherwise.
func tryServe(t *testing.T, dir string, flags ...string) outcome {
	t.Helper()
	for _, flag := range []string{"--nameserver-port", "--broker-port", "--http-port"} {
		if !slices.Contains(flags, flag) {
			flags = append(flags, flag, "0")
		}
	}
	return apogee(t, append([]string{"serve", "--data-dir", dir}, flags...)...)
}

func TestPortInUseIsNamed(t *testing.T) {
	first := serve(t, harness.ApogeeConfig{})
	for flag, address := range map[string]string{"--nameserver-port": first.NameServer, "--broker-port": first.Broker, "--http-port": first.HTTP} {
		port := strconv.Itoa(int(netip.MustParseAddrPort(address).Port()))
		tryServe(t, t.TempDir(), flag, port).mustFailInOneLine(t, address, "in use", flag)
	}
}

func TestLockedDirectoryIsNamed(t *testing.T) {
	first := serve(t, harness.ApogeeConfig{})
	first.work()
	dir := first.Config.DataDir
	tryServe(t, dir).mustFailInOneLine(t, dir, "locked")

	must(t, syscall.Kill(first.PID(), syscall.SIGSTOP))
	tryServe(t, dir).mustFailInOneLine(t, dir, "locked")
	apogee(t, "check", dir).mustFailInOneLine(t, dir, "locked")
	must(t, syscall.Kill(first.PID(), syscall.SIGCONT))
	first.verify(history.Floor{Sends: briefLoad.Steps})
}

func TestListenerBeyondLoopbackIsRefusedBeforeAnythingElse(t *testing.T) {
	// No machine has this address. So a bind would fail with another message, and expose nothing.
	const documentationIP = "192.0.2.1"
	dir := filepath.Join(t.TempDir(), "data")
	o := tryServe(t, dir, "--listen", documentationIP)
	for _, name := range []string{documentationIP, "apogee account init --data-dir", "--insecure"} {
		if o.status != 1 || !strings.Contains(o.stderr, name) {
			t.Errorf("want status 1 and %q, got %+v", name, o)
		}
	}
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the data directory was made: %v", err)
	}
}
