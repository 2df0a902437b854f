//go:build java || scripts

package grpc

import (
	"cmp"
	"context"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/harness"
)

// runScenarios runs all in one driver.
func runScenarios(t *testing.T, cmd *exec.Cmd) *harness.Driver {
	// The brokers outlive the driver, whose clients would go on dialling their ports.
	shared, group := harness.Serve(t, harness.ApogeeConfig{}), startGroup(t)
	own := map[string]*harness.Apogee{"Credentials": harness.Serve(t, harness.ApogeeConfig{}), "RestartInMidStream": serveOnLastingPorts(t)}

	var output strings.Builder
	cmd.Stderr = &output
	d, err := harness.StartDriver(cmd)
	require.NoError(t, err)
	t.Cleanup(func() {
		if d.Kill(); t.Failed() {
			t.Logf("the driver's output:\n%.3000s", &output)
		}
	})
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(&stage{t, d, cmp.Or(own[name], shared), name})
		})
	}
	t.Run("Failover", func(t *testing.T) {
		t.Parallel()
		leader, err := harness.Leader(t.Context(), group.Members...)
		require.NoError(t, err)
		// The clients are given only a follower.
		crashInMidStream(&stage{t, d, group.Others(leader)[0].Apogee, "Failover"}, leader.Apogee)
	})
	return d
}

// serveOnLastingPorts uses ports that the system does not hand out while the broker is down.
func serveOnLastingPorts(t *testing.T) *harness.Apogee {
	first, err := harness.FreePorts(t.Context(), 6)
	require.NoError(t, err)
	var flags []string
	// The VIP port is 2 below the broker's, and the peers' 1 above.
	for flag, offset := range map[string]int{"--nameserver-port": 0, "--http-port": 1, "--grpc-port": 3, "--broker-port": 4} {
		flags = append(flags, flag, strconv.Itoa(first+offset))
	}
	return harness.Serve(t, harness.ApogeeConfig{DefaultPorts: true, Flags: flags})
}

func startGroup(t *testing.T) *harness.Group {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	group, err := harness.StartGroup(ctx, harness.GroupConfig{Dir: t.TempDir(), Voters: 3})
	require.NoError(t, err)
	t.Cleanup(group.Kill)
	return group
}
