//go:build java

package grpc

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/harness"
)

func TestJava(t *testing.T) {
	t.Parallel()
	cmd, err := harness.JavaGRPC.Driver(t.Context(), t.TempDir())
	require.NoError(t, err)
	d := runScenarios(t, cmd)
	t.Run("SchemaIsApaches", func(t *testing.T) { schemaIsApaches(t, d) })
}
