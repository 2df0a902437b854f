package cli_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/server"
)

// startMember runs a server on free ports, and returns a rig that addresses it.
func startMember(t *testing.T, configure func(*server.Config)) (*rig, *server.Server) {
	config := server.EphemeralConfig()
	config.DataDir, config.DiskReserve = t.TempDir(), 1<<20
	configure(&config)
	s, err := server.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return &rig{T: t, nameServer: s.Addresses().NameServer.String(), server: s.Addresses().HTTP.String()}, s
}

// startSlave waits until it is ready. It knows its master before that, and may refuse requests meanwhile.
func startSlave(t *testing.T, master *server.Server) (*rig, *server.Server) {
	r, s := startMember(t, func(c *server.Config) { c.Master = master.Addresses().Peer.String() })
	r.await("the slave is ready", func() bool { return r.start(strings.NewReader(""), "health").wait() == 0 })
	return r, s
}

func awaitMember(t *testing.T, s *server.Server, accept func(*cluster.View) bool) {
	t.Helper()
	for v := s.Member().View(); !accept(v); v = s.Member().View() {
		select {
		case <-v.Changed:
		case <-time.After(patience):
			t.Fatalf("the member's view is still %+v", v)
		}
	}
}

func TestBackupRestoresAsABrokerOfItsOwn(t *testing.T) {
	r := newRig(t)
	r.run("send orders before")
	dir := filepath.Join(t.TempDir(), "monday")
	r.exits(0, "", "backup", dir)
	r.run("send orders after")
	if _, said := r.exits(1, "", "backup", dir); !strings.Contains(said, "not empty") {
		t.Errorf("a second backup into one directory says %q", said)
	}

	restored, _ := startMember(t, func(c *server.Config) { c.DataDir = dir })
	restored.run("send orders anew")
	got := restored.run("consume orders --from start --count 2")
	if !strings.Contains(got, "before") || !strings.Contains(got, "anew") {
		t.Errorf("the restored broker has %q", got)
	}
}

func TestForcedPromotionSaysWhatMayBeLostAndAsks(t *testing.T) {
	t.Parallel()
	master, masterServer := startMember(t, func(*server.Config) {})
	master.run("send orders one")
	slave, slaveServer := startSlave(t, masterServer)
	slave.run("cluster status")
	if _, said := slave.exits(1, "", "cluster", "promote", "--force", "--yes"); !strings.Contains(said, "has a leader") {
		t.Errorf("force beside a live master says %q", said)
	}

	if err := masterServer.Close(); err != nil {
		t.Fatal(err)
	}
	awaitMember(t, slaveServer, func(v *cluster.View) bool { return v.Leader == nil })
	slave.exits(1, "", "cluster", "status")
	if _, said := slave.exits(1, "n\n", "cluster", "promote", "--force"); !strings.Contains(said, "may be lost") || slaveServer.Member().View().Epoch != 0 {
		t.Errorf("a promotion that was declined says %q", said)
	}
	if shown, _ := slave.exits(0, "y\n", "cluster", "promote", "--force"); !strings.Contains(shown, "leading") || strings.Contains(shown, "Epoch 0") {
		t.Errorf("the promotion shows %q", shown)
	}
	slave.run("send orders two")
	if got := slave.run("consume orders --from start --count 2"); !strings.Contains(got, "one") || !strings.Contains(got, "two") {
		t.Errorf("the new master has %q", got)
	}
}
