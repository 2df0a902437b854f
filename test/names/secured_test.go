//go:build linux

package names

import (
	"crypto/rand"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

func TestGoClientSignsItsWayThroughASecuredCluster(t *testing.T) {
	useSecuredCluster(t, harness.GoDriver)
}

// useSecuredCluster has a stock client with credentials find three replicas through a separate name server.
func useSecuredCluster(t *testing.T, client stockClient) {
	const accessKey, secretKey = "operator", "the operator's secret"
	t.Setenv(door.SecretVariable, rand.Text()+rand.Text())
	names := harness.ServeNameServer(t, "--warm-up", "0")
	s := newScene(t, client, names.Address)
	g, err := harness.StartGroup(t.Context(), harness.GroupConfig{Dir: t.TempDir(), Voters: 3, Flags: []string{"--nameservers", names.Address}})
	require.NoError(t, err)
	defer g.Kill()
	s.awaitRoute(names.Address, "orders", "broker-a")

	t.Setenv("APOGEE_ACCESS_KEY", accessKey)
	t.Setenv("APOGEE_SECRET_KEY", secretKey)
	s.command(g.Members[1].Apogee, "account init")
	harness.Await(s, patience, "the name server wants credentials", func() bool {
		reply, err := harness.Request(t.Context(), names.Address, wire.GetRoute, harness.Fields{"topic": "orders"})
		return err == nil && reply.Code == wire.NoPermission
	})

	signed := driver.Config{Group: "shop", AccessKey: accessKey, SecretKey: secretKey}
	producer := s.open("Producer", signed)
	signed.Subscriptions, signed.FromFirst = map[string]string{"orders": "*"}, true
	s.roundTrip(producer, s.open("PushConsumer", signed), "orders", 8)

	t.Setenv("APOGEE_ACCESS_KEY", "")
	t.Setenv("APOGEE_SECRET_KEY", "")
	require.Contains(t, s.command(g.Members[2].Apogee, "backup "+filepath.Join(t.TempDir(), "copy")), "Backed up")
	t.Setenv(door.SecretVariable, "")
	output, err := s.apogee("backup", filepath.Join(t.TempDir(), "copy"), "--server", g.Members[2].HTTP)
	require.Error(t, err)
	require.Contains(t, output, "access key")
}
