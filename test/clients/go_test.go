package clients

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

var goClient = stockClient{
	name: "go",
	features: batches | delayLevels | receipts | startPositions | pullConsumer | litePullSubscriptions |
		topicAdmin | requests | timedTransactions,
	command: func(t *testing.T) *exec.Cmd {
		dir := t.TempDir()
		output, err := exec.CommandContext(t.Context(), "go", "build", "-o", dir, "./godriver").CombinedOutput()
		require.NoError(t, err, "%s", output)
		cmd := exec.Command(filepath.Join(dir, "godriver"))
		cmd.Env = append(cmd.Environ(), "HOME="+dir) // Broadcast consumers keep their offsets there.
		return cmd
	},
}

func TestGo(t *testing.T) { goClient.playAll(t) }
