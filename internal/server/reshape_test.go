package server_test

import (
	"context"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/reshape"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

// reshaper has the defaults of the commands.
func (m *masters) reshaper() *reshape.Cluster {
	m.Helper()
	time.Sleep(200 * time.Millisecond)
	entry := m.admin("a")
	groups, err := entry.Brokers(m.Context())
	m.Must(err)
	return &reshape.Cluster{
		Entry: entry, Groups: groups, RouteLife: 40 * time.Second, Patience: 10 * time.Minute, PausePatience: 30 * time.Second,
		Confirm: func(string) error { return nil }, Report: func(string, ...any) {},
	}
}

func (m *masters) resize(wish reshape.Wish, options ...func(*reshape.Cluster)) error {
	c := m.reshaper()
	for _, option := range options {
		option(c)
	}
	wish.Topic = topic
	_, err := c.Resize(m.Context(), wish)
	return err
}

func (m *masters) putOrdered(names ...string) {
	for _, name := range names {
		m.master(name).do(putTopic(4).with("order", true))
	}
	time.Sleep(time.Second)
}

func TestResizeKeepsOrderWhileClientsHaveOldRoutes(t *testing.T) {
	for want, wish := range map[string]reshape.Wish{
		"a:5;b:5":     {Queues: 5},
		"a:3;b:3":     {Queues: 3},
		"a:2;b:2;c:2": {Queues: 2, On: []string{"a", "b", "c"}},
		"c:3":         {Queues: 3, On: []string{"c"}},
	} {
		t.Run(want, func(t *testing.T) {
			runMasters(t, "a b c", func(m *masters) {
				m.putOrdered("a", "b")
				load := m.startKeyedLoad(9*time.Second, 12*time.Second, 25*time.Second)
				defer load.stop()
				m.Must(m.resize(wish))
				m.routes(topic, want)
				load.finish()
				equal(m, "messages overtaken", load.overtaken, 0)
			})
		})
	}
}

// This shows that the traffic would notice.
func TestResizeThatDoesNotOutlastRoutesBreaksOrder(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		m.putOrdered("a", "b")
		load := m.startKeyedLoad(12*time.Second, 29*time.Second)
		defer load.stop()
		m.Must(m.resize(reshape.Wish{Queues: 5}, func(c *reshape.Cluster) { c.RouteLife = 0 }))
		load.finish()
		equal(m, "some overtaken", load.overtaken > 0, true)
	})
}

func TestInterruptedResizeIsFinishedByTheNext(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		m.putOrdered("a", "b")
		load := m.startKeyedLoad(12*time.Second, 29*time.Second)
		defer load.stop()
		ctx, cancel := context.WithTimeout(m.Context(), 10*time.Second)
		defer cancel()
		_, err := m.reshaper().Resize(ctx, reshape.Wish{Topic: topic, Queues: 5})
		m.fails(err, "take sends within 1m0s")
		m.master("b").refuses(wire.NoPermission, "resized", send("0 0"))
		m.Must(m.resize(reshape.Wish{Queues: 5}))
		load.finish()
		equal(m, "messages overtaken", load.overtaken, 0)
	})
}

func TestPauseEndsWhenItsCommandIsKilled(t *testing.T) {
	for waitingFor, want := range map[string]string{"waiting: ": "a:4;b:4", "new route": "a:5;b:5"} {
		t.Run(want, func(t *testing.T) {
			runMasters(t, "a b", func(m *masters) {
				m.putOrdered("a", "b")
				load := m.startKeyedLoad(12*time.Second, 29*time.Second)
				defer load.stop()
				c, killed := m.reshaper(), make(chan struct{})
				c.Report = func(format string, _ ...any) {
					if strings.Contains(format, waitingFor) {
						runtime.Goexit()
					}
				}
				go func() {
					defer close(killed)
					_, _ = c.Resize(m.Context(), reshape.Wish{Topic: topic, Queues: 5})
				}()
				<-killed
				m.master("b").refuses(wire.NoPermission, "resized", send("0 0"))
				time.Sleep(time.Minute)
				m.routes(topic, want)
				load.finish()
				equal(m, "messages overtaken", load.overtaken, 0)
			})
		})
	}
}

func TestDrainFinishesAPauseThatOnlyAnotherGroupStillHas(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		m.putOrdered("a", "b")
		m.Must(m.reshaper().Drain(m.Context(), "b"))
		shares, err := adminclient.Call[map[string]broker.Share](m.Context(), m.admin("a"), http.MethodPost, "reshape/shares", admin.TopicNames{Topics: []string{topic}})
		m.Must(err)
		step := broker.Step{Share: shares[topic], After: shares[topic].Order.Version}
		step.Order.Paused = true
		_, err = adminclient.Call[admin.Done](m.Context(), m.admin("a"), http.MethodPost, "reshape/steps", admin.Steps{Steps: []broker.Step{step}})
		m.Must(err)
		m.Must(m.reshaper().Drain(m.Context(), "b"))
		m.master("a").do(send("taken"))
	})
}

func TestUnorderedTopicLeavesAGroupWithoutARefusedSend(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		load := m.startKeyedLoad(9*time.Second, 29*time.Second)
		defer load.stop()
		m.Must(m.resize(reshape.Wish{Queues: 4, On: []string{"a"}}))
		load.finish()
		equal(m, "sends refused", load.refused, 0)
	})
}

func TestOfTwoResizesAtOnceTheLaterWins(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		m.putOrdered("a", "b")
		first := make(chan error)
		go func() { first <- m.resize(reshape.Wish{Queues: 5}) }()
		time.Sleep(20 * time.Second)
		second := m.resize(reshape.Wish{Queues: 6})
		m.fails(<-first, "another command")
		m.Must(second)
		m.routes(topic, "a:6;b:6")
	})
}

func TestResizeGivesUpOnAConsumerThatDoesNotRead(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		m.putOrdered("a", "b")
		c := m.master("b")
		c.do(commit(0))
		c.do(send("unread"))
		m.fails(m.resize(reshape.Wish{Queues: 5}), "sends go on")
		c.do(send("taken"))
		m.fails(m.resize(reshape.Wish{Queues: 5}), "on b, group billing has yet to read 2 of")
		m.routes(topic, "a:4;b:4")
		m.Must(m.resize(reshape.Wish{Queues: 5}, func(c *reshape.Cluster) { c.IgnoreGroups = []string{group} }))
	})
}

func TestGroupThatIsAwayMissesNothingOnANewBroker(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		m.putOrdered("a")
		m.master("a").do(consumer{}.heartbeat())
		m.Must(m.resize(reshape.Wish{Queues: 4, On: []string{"a", "b"}}))
		m.master("b").do(send("while it was away"))
		m.stopMaster("a")
		m.stopMaster("b")
		time.Sleep(61 * time.Minute)
		m.startMaster("b")
		c := m.master("b")
		c.do(consumer{}.heartbeat())
		equal(m, "its start", c.do(about(wire.QueryConsumerOffset)).number("offset"), 0)
	})
}

func TestLostGroupMustBeGivenUpByName(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		m.putOrdered("a", "b")
		without := func(c *reshape.Cluster) { c.Without = []string{"b"} }
		m.fails(m.resize(reshape.Wish{Queues: 4}, without), "b is up")
		m.stopMaster("b")
		m.fails(m.resize(reshape.Wish{Queues: 4}), "--without")
		m.Must(m.resize(reshape.Wish{Queues: 4}, without))
		m.startMaster("b")
		m.routes(topic, "a:4")
	})
}

func TestResizeThatGivesUpDoesNotReviveTheLayoutOfALostGroup(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		m.putOrdered("a", "b")
		m.Must(m.resize(reshape.Wish{Queues: 4}))
		m.stopMaster("a")
		groups, err := m.admin("b").Brokers(m.Context())
		m.Must(err)
		c := &reshape.Cluster{Entry: m.admin("b"), Groups: groups, Without: []string{"a"}, Confirm: func(string) error { return nil }}
		_, err = c.Resize(m.Context(), reshape.Wish{Topic: topic, Queues: 4})
		m.Must(err)
		m.startMaster("a")
		m.master("b").do(commit(0))
		m.master("b").do(send("unread"))
		m.fails(m.resize(reshape.Wish{Queues: 5}), "sends go on")
		m.routes(topic, "b:4")
	})
}

func TestUnorderedTopicShrinksWithoutARefusedSendOrAHiddenMessage(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		load := m.startKeyedLoad(9*time.Second, 29*time.Second)
		defer load.stop()
		m.Must(m.resize(reshape.Wish{Queues: 1}))
		equal(m, "read queues", m.routeAt(nameServers[1], topic).readable(), "a:1;b:1")
		load.finish()
		equal(m, "sends refused", load.refused, 0)
	})
}

func TestDrainKeepsOrderAndEndsWhenAllIsRead(t *testing.T) {
	runMasters(t, "a b c", func(m *masters) {
		m.putOrdered("a", "b", "c")
		b := m.master("b")
		b.do(putTopic(1).with("topic", "lonely"))
		load := m.startKeyedLoad(9*time.Second, 29*time.Second)
		defer load.stop()
		m.fails(m.reshaper().Drain(m.Context(), "b"), "only b takes sends for lonely")

		b.do(about(wire.DeleteTopicInBroker).with("topic", "lonely"))
		b.do(send("timed", "TIMER_DELAY_SEC", "150").with("b", "news"))
		impatient := m.reshaper()
		impatient.Patience = 10 * time.Second
		m.fails(impatient.Drain(m.Context(), "b"), "topic news has timed")
		m.routes(topic, "a:4;c:4")
		m.routes("news", "a:4;c:4")
		equal(m, "still read", m.routeAt(nameServers[0], "news").readable(), "a:4;b:4;c:4")

		time.Sleep(100 * time.Second)
		m.fails(impatient.Drain(m.Context(), "b"), "no group reads topic news")
		m.master("b").do(commit(1).with("topic", "news"))
		m.Must(impatient.Drain(m.Context(), "b"))
		m.stopMaster("b")
		load.finish()
		equal(m, "messages overtaken", load.overtaken, 0)
		equal(m, "groups left", len(m.reshaper().Groups), 2)
	})
}

func TestDrainCanBeUndone(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		m.Must(m.reshaper().Drain(m.Context(), "b"))
		m.routes(topic, "a:4")
		m.Must(m.reshaper().Undrain(m.Context(), "b"))
		m.routes(topic, "a:4;b:4")
	})
}

func TestLoneBrokerResizesThroughItsOwnNameServer(t *testing.T) {
	runMasters(t, "", func(m *masters) {
		m.startMaster("a", func(c *server.Config) { c.Names.NameServers = nil })
		m.putOrdered("a")
		m.Must(m.resize(reshape.Wish{Queues: 2}))
		equal(m, "queues", m.routeAt(m.running["a"].Addresses().NameServer, topic).writable(), "a:2")
		m.master("a").do(send("a"))
		m.fails(m.reshaper().Drain(m.Context(), "a"), "the only broker group")
	})
}
