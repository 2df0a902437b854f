package server_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/doctor"
	"github.com/apogeemq/apogee/internal/wire"
)

// withoutHost keeps the position of an offset id, whose address is that of the member asked.
func withoutHost(reply frame) frame {
	reply.fields["msgId"] = fmt.Sprint(reply.position())
	return reply
}

func TestEachNewLeaderMergesRetriesOfWhatItsForerunnersTook(t *testing.T) {
	runCluster(t, func(m *masters) {
		// Every connection stays open, so only the change of leader puts a send in doubt. The first leader comes back.
		var sends []request
		var replies []frame
		for round, name := range []string{"a", "b", "a", "c"} {
			m.giveLead(name)
			c := m.master(name)
			for i, q := range sends {
				sameReply(m.rig, withoutHost(c.do(q)), replies[i])
			}
			id := fmt.Sprint(round)
			for _, q := range []request{identified(id), identifiedBatch(id+"x", id+"y"), identified(id, "TIMER_DELAY_SEC", "600"), half(id, "CHECK_IMMUNITY_TIME_IN_SECONDS", "600")} {
				sends, replies = append(sends, q), append(replies, withoutHost(c.do(q)))
			}
		}
		equal(m, "messages", m.master("b").do(about(wire.GetMaxOffset)).number("offset"), 4*3)
	})
}

func TestDoctorCountsQueuesOnAllBrokerGroupsAndNamesAThingOnce(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		join := func(id, tags string) {
			for name := range m.running {
				m.master(name).do(consumer{id: id, tags: tags}.heartbeat())
			}
		}
		examine := func() (kinds []doctor.Kind, err error) {
			all, err := m.admin("a").Brokers(m.Context())
			m.Must(err)
			findings, err := adminclient.Diagnose(m.Context(), all, all, time.Minute, 0)
			for _, f := range findings {
				kinds = append(kinds, f.Kind)
			}
			return kinds, err
		}
		m.master("a").do(putTopic(1))
		m.master("b").do(putTopic(1))
		join("1", "red")
		join("2", "red")
		equal(m, "with two members", fmt.Sprint(examine()), "[] <nil>")
		join("3", "blue")
		equal(m, "with three", fmt.Sprint(examine()), "[mismatched-subscriptions too-many-members] <nil>")

		m.stopMaster("b")
		kinds, err := examine()
		m.fails(err, "b: ")
		equal(m, "without a broker group", fmt.Sprint(kinds), "[mismatched-subscriptions]")
	})
}
