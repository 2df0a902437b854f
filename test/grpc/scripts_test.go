//go:build scripts

package grpc

import (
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

func TestNode(t *testing.T) {
	t.Parallel()
	cmd, err := harness.NodeDriver(t.Context(), "node", t.TempDir())
	require.NoError(t, err)
	runScenarios(t, cmd)
}
