package clients

import (
	"fmt"
	"io"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/harness"
)

// callTimeout only ends a hang: the clients' own timeouts are shorter.
const callTimeout = time.Minute

// driverProcess is a running driver, which scenarios share.
type driverProcess struct{ rpc *rpc.Client }

// startDriver runs a driver until the test ends, and shows its output on failure.
func startDriver(t *testing.T, cmd *exec.Cmd) *driverProcess {
	t.Helper()
	logPath := filepath.Join(t.TempDir(), "driver.log")
	log, err := os.Create(logPath)
	require.NoError(t, err)
	defer log.Close()
	cmd.Stderr = log
	requests, err := cmd.StdinPipe()
	require.NoError(t, err)
	responses, err := cmd.StdoutPipe()
	require.NoError(t, err)
	harness.DieWithParent(cmd)
	require.NoError(t, cmd.Start())

	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // Reports only the kill.
		if output, err := os.ReadFile(logPath); err == nil && t.Failed() {
			t.Logf("output of the driver:\n%s", output)
		}
	})
	return &driverProcess{jsonrpc.NewClient(struct {
		io.Reader
		io.WriteCloser
	}{responses, requests})}
}

func (d *driverProcess) call(method string, argument, result any) error {
	select {
	case call := <-d.rpc.Go(method, argument, result, nil).Done:
		return call.Error
	case <-time.After(callTimeout):
		return fmt.Errorf("%s did not return within %v", method, callTimeout)
	}
}
