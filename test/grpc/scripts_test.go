//go:build scripts

package grpc

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/harness"
)

func TestPython(t *testing.T) {
	t.Parallel()
	cmd, err := harness.PythonDriver(t.Context(), "python", t.TempDir())
	require.NoError(t, err)
	runScenarios(t, cmd)
}

// The Node.js driver is checked when it is compiled.
func TestPythonDriverIsTyped(t *testing.T) {
	t.Parallel()
	cmd, err := harness.PythonDriver(t.Context(), "python", t.TempDir())
	require.NoError(t, err)
	// The client has no types of its own.
	cmd.Args = slices.Insert(cmd.Args, 1, "-m", "mypy", "--strict", "--ignore-missing-imports", "--allow-subclassing-any", "--cache-dir", os.DevNull)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestNode(t *testing.T) {
	t.Parallel()
	cmd, err := harness.NodeDriver(t.Context(), "node", t.TempDir())
	require.NoError(t, err)
	runScenarios(t, cmd)
}
