package names

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

// patience covers a client that must fetch a route again, and then rebalance.
const patience = 2 * time.Minute

// stockClient returns the command of a client's driver.
type stockClient func(ctx context.Context, dir string) (*exec.Cmd, error)

// scene is one stock client's driver, and the name servers that it is given.
type scene struct {
	*testing.T
	driver      *harness.Driver
	nameServers string
	opened      int
	// interval replaces that of a Java client's routes, heartbeats and commits, unless it is 0.
	interval time.Duration
}

func newScene(t *testing.T, client stockClient, nameServers ...string) *scene {
	cmd, err := client(t.Context(), t.TempDir())
	require.NoError(t, err)
	d, err := harness.StartDriver(cmd)
	require.NoError(t, err)
	t.Cleanup(d.Kill)
	return &scene{T: t, driver: d, nameServers: strings.Join(nameServers, ";")}
}

func (s *scene) master(name string, flags ...string) *harness.Apogee {
	return harness.Serve(s, harness.ApogeeConfig{Flags: append(flags, "--broker-name", name, "--nameservers", s.nameServers)})
}

// apogee runs a command, and returns all that it printed.
func (s *scene) apogee(args ...string) (string, error) {
	path, err := harness.Binary()
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(s.Context(), 2*patience)
	defer cancel()
	output, err := exec.CommandContext(ctx, path, args...).CombinedOutput()
	return string(output), err
}

func (s *scene) command(at *harness.Apogee, line string) string {
	s.Helper()
	output, err := s.apogee(append(strings.Fields(line), "--server", at.HTTP)...)
	require.NoError(s, err, output)
	return output
}

// awaitRoute waits until a topic's route has just these broker groups.
func (s *scene) awaitRoute(nameServer, topic string, groups ...string) (route string) {
	s.Helper()
	harness.Await(s, patience, fmt.Sprint(topic, " is on ", groups), func() bool {
		reply, err := harness.Request(s.Context(), nameServer, wire.GetRoute, harness.Fields{"topic": topic})
		require.NoError(s, err)
		route = string(reply.Body)
		for _, name := range groups {
			if !strings.Contains(route, `"brokerName":"`+name+`"`) {
				return false
			}
		}
		return strings.Count(route, `"brokerAddrs"`) == len(groups)
	})
	return route
}

func (s *scene) open(kind string, config driver.Config) (name string) {
	s.Helper()
	s.opened++
	config.Name, config.NameServer = fmt.Sprint(kind, s.opened), s.nameServers
	config.IntervalMillis = int(s.interval.Milliseconds())
	require.NoError(s, s.driver.Call("Driver.Open"+kind, config, &driver.None{}))
	return config.Name
}

func (s *scene) producer() string { return s.open("Producer", driver.Config{Group: "shop"}) }

func (s *scene) consumer(group, topic string, orderly bool) string {
	return s.open("PushConsumer", driver.Config{
		Group: group, Subscriptions: map[string]string{topic: "*"}, Orderly: orderly, FromFirst: true, MaxRetries: 16,
	})
}

func (s *scene) send(producer string, mode driver.Mode, m driver.Message) error {
	return s.driver.Call(producer+".Send", driver.Send{Mode: mode, Messages: []driver.Message{m}}, new([]driver.Receipt))
}

// receive hands over deliveries until there have been enough.
func (s *scene) receive(consumer string, take func(driver.Delivery), enough func() bool) {
	s.Helper()
	harness.Await(s, patience, "all has come", func() bool {
		var deliveries []driver.Delivery
		require.NoError(s, s.driver.Call(consumer+".Poll", driver.None{}, &deliveries))
		for _, d := range deliveries {
			take(d)
		}
		return enough()
	})
}

// roundTrip sends unordered messages, none of which may fail, and reads them.
func (s *scene) roundTrip(producer, consumer, topic string, count int) (hosts map[string]bool) {
	s.Helper()
	missing := map[string]bool{}
	for i := range count {
		body := fmt.Sprint(time.Now().UnixNano(), " ", i)
		missing[body] = true
		require.NoError(s, s.send(producer, driver.Sync, driver.Message{Topic: topic, Body: body}))
	}
	hosts = map[string]bool{}
	s.receive(consumer, func(d driver.Delivery) {
		if missing[d.Message.Body] {
			hosts[d.Receipt.OffsetID[:16]] = true
		}
		delete(missing, d.Message.Body)
	}, func() bool { return len(missing) == 0 })
	return hosts
}
