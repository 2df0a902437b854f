package server_test

import (
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/sim/disk"
)

func (m *masters) readiness(name string) string {
	return getOver(m.Socket(m.running[name].Addresses().HTTP), "/readyz")
}

func TestEveryMemberOfANewGroupIsReady(t *testing.T) {
	runCluster(t, func(m *masters) {
		for _, leader := range replicas {
			m.giveLead(leader)
			time.Sleep(time.Second)
			for _, name := range replicas {
				mustSay(m, m.readiness(name), "200")
			}
		}
	})
}

// In a rolling restart, the next member goes as soon as this one is ready.
func TestRestartedMemberIsReadyOnceItHasCaughtUp(t *testing.T) {
	runCluster(t, func(m *masters) {
		m.stopMaster("b")
		m.master("a").do(send("missed"))
		heal := m.Network.Cut(m.configs["a"].IP, m.configs["b"].IP)
		m.startMaster("b")
		release := m.configs["b"].FS.(*disk.Disk).BlockSyncs("log/*.log")
		defer release()
		heal()
		time.Sleep(5 * time.Second)
		equal(m, "knows the leader", m.running["b"].Member().View().Leader != nil, true)
		mustSay(m, m.readiness("b"), "503")
		mustSay(m, m.readiness("c"), "200")
		release()
		time.Sleep(time.Second)
		mustSay(m, m.readiness("b"), "200")

		// A member that falls behind under load must not drop out of a balancer.
		defer m.configs["b"].FS.(*disk.Disk).BlockSyncs("log/*.log")()
		m.master("a").do(send("late"))
		time.Sleep(5 * time.Second)
		mustSay(m, m.readiness("b"), "200")
	})
}

func TestMemberWithANewDiskIsReadyOnceItVotes(t *testing.T) {
	runCluster(t, func(m *masters) {
		m.stopMaster("b")
		c := m.configs["b"]
		c.FS = disk.New()
		wiped, err := server.Start(m.Context(), c)
		m.Must(err)
		m.running["b"] = wiped
		for began := time.Now(); !wiped.Member().IsReady(); time.Sleep(time.Millisecond) {
			equal(m, "in time", time.Since(began) < time.Minute, true)
		}
		equal(m, "votes", wiped.Member().View().Self.Voter, true)
		mustSay(m, m.readiness("b"), "200")
	})
}
