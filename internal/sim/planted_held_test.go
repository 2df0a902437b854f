package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/sim/client"
	"github.com/apogeemq/apogee/internal/sim/history"
)

// secretly makes a call that the history does not see, so the broker seems to have acted by itself.
func (m *machine) secretly(call client.Call) {
	m.Helper()
	unseen := m.Target
	unseen.History = history.New(time.Now, 0)
	m.must("secret call", unseen.MustAccept(call))
}

func TestPlantedDoubleDeliveryAndLostTimerAreCaught(t *testing.T) {
	simulate(t, func(r run) {
		for flaw, plant := range map[history.Flaw]func(client.Call, history.Reply) client.Call{
			history.DeliveredTwice: func(timer client.Call, _ history.Reply) client.Call { return timer },
			history.NeverDelivered: func(_ client.Call, sent history.Reply) client.Call { return client.RecallOf(sent) },
		} {
			m := r.newHoldingMachine(shortRetention)
			m.start()
			timer := m.Timer(100, client.LongestDelay)
			m.must("timer", m.MustAccept(timer))
			time.Sleep(16 * time.Second) // Sooner, the broker would take a second send for a retry.
			m.secretly(plant(timer, m.History.Ops()[0].Reply))
			m.drain(client.DrainTime)
			m.stop()
			if found := m.History.CheckHeld(); len(found) != 1 || !found.Has(flaw) {
				m.failf("it went unnoticed that %s: %v", flaw, found.Err())
			}
		}
	})
}

func TestPlantedLeakOfTheQuotaIsCaught(t *testing.T) {
	simulate(t, func(r run) {
		m := r.newHoldingMachine(shortRetention)
		m.start()
		m.secretly(m.Timer(1, time.Hour))
		if err := m.ProveQuotaFree(heldQuota); err == nil || !strings.Contains(err.Error(), "--max-held") {
			m.failf("the proof ended with %v", err)
		}
		m.stop()
	})
}
