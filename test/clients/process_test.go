package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/harness"
)

// startDriver runs the client's driver until the test ends, and shows its output on failure.
func (c stockClient) startDriver(t *testing.T, env ...string) *harness.Driver {
	t.Helper()
	cmd := exec.Command(c.built.Path, c.built.Args[1:]...)
	cmd.Env = append(c.built.Environ(), env...)
	logPath := filepath.Join(t.TempDir(), "driver.log")
	log, err := os.Create(logPath)
	require.NoError(t, err)
	defer log.Close()
	cmd.Stderr = log
	process, err := harness.StartDriver(cmd)
	require.NoError(t, err)

	t.Cleanup(func() {
		process.Kill()
		if output, err := os.ReadFile(logPath); err == nil && t.Failed() {
			t.Logf("output of the driver:\n%s", output)
		}
	})
	return process
}

// withDriver builds the client's driver, once for all the processes of a test.
func (c stockClient) withDriver(t *testing.T) stockClient {
	t.Helper()
	var err error
	c.built, err = c.build(t.Context(), t.TempDir())
	require.NoError(t, err)
	return c
}
