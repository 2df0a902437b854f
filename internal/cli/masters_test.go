package cli_test

import (
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/server"
)

// newMasters runs commands against broker-a, and returns broker-b, which shares its name server.
func newMasters(t *testing.T) (*rig, *server.Ephemeral) {
	t.Parallel()
	r := &rig{T: t}
	security := door.Security{Secret: strings.Repeat("0123456789abcdef", 2)}
	names, err := server.StartNameServer(server.NameServerConfig{
		Address: netip.MustParseAddrPort("127.0.0.1:0"), Security: security, Listen: net.Listen, Log: slog.New(slog.DiscardHandler),
	})
	r.must(err)
	t.Cleanup(func() { names.Close() })
	r.nameServer = names.Address.String()
	var masters []*server.Ephemeral
	for _, name := range []string{"broker-a", "broker-b"} {
		config := server.EphemeralConfig()
		config.Names.BrokerName, config.Names.NameServers, config.Security = name, []string{r.nameServer}, security
		master, err := server.StartEphemeral(t.Context(), config)
		r.must(err)
		t.Cleanup(func() { master.Close() })
		masters = append(masters, master)
	}
	r.server = masters[0].Server().Addresses().HTTP.String()
	r.await("both have registered", func() bool {
		brokers, _ := adminclient.New(r.server).Brokers(t.Context())
		return len(brokers) == 2 && len(brokers[0].Remoting) > 0 && len(brokers[1].Remoting) > 0
	})
	return r, masters[1]
}

// twinTimers returns a position at which both masters have a timer. Their logs differ by
// rows of varying size, so each pair of timers is padded to level them for the next.
func (r *rig) twinTimers() int64 {
	r.Helper()
	producer := r.client(client.WithSelector(func(m *client.Message, _ client.Route) (client.Queue, error) {
		return client.Queue{Topic: m.Topic, Broker: m.Tag}, nil
	}))
	var a, b, padded int64
	r.await("two timers share a position", func() bool {
		hold := func(broker string, behind int64) int64 {
			sent, err := producer.Send(r.Context(), client.Message{Topic: "orders", Tag: broker, Body: make([]byte, 1+max(behind, 0)), Delay: time.Hour})
			r.must(err)
			timers := objects[admin.Held](r, "timer list --broker "+broker)
			return timers[slices.IndexFunc(timers, func(h admin.Held) bool { return h.ID == sent.ID })].Position
		}
		// The last pair's padding has made up for its gap, so only what is new counts.
		gap := b - a - padded
		a, b, padded = hold("broker-a", gap), hold("broker-b", -gap), gap
		return a == b
	})
	return a
}

func TestCommandsCoverEveryMaster(t *testing.T) {
	r, _ := newMasters(t)
	r.has(r.run("topic create orders --queues 1"), "created on broker-a", "created on broker-b")
	for _, sent := range parse[struct{ OffsetID, Broker string }](r, r.pipe(numbers(0, 2), "send orders --json --key k")) {
		if found := objects[admin.Message](r, "message get orders "+sent.OffsetID); len(found) != 1 || found[0].Broker != sent.Broker {
			t.Errorf("%+v found %+v", sent, found)
		}
	}
	r.has(r.run("message find orders k"), "broker-a", "broker-b")

	r.run("topic create only-on-b --broker broker-b")
	position := r.twinTimers()
	r.fails(fmt.Sprint("timer recall orders --yes ", position), "several messages")
	r.has(r.run(fmt.Sprint("timer recall orders --yes --broker broker-b ", position)), "recalled on broker-b")

	consumer, _ := r.consume("billing", "orders", failAlways)
	r.await("each has a dead letter", func() bool { return len(objects[admin.DeadLetters](r, "dlq list")) == 2 })
	r.must(consumer.Close(t.Context()))
	r.has(r.run("dlq replay billing --yes"), "Replayed 2")
	r.fails("group reset billing orders --queue 0 --offset 0 --yes", "add --broker")
	r.has(r.run("group reset billing orders --to start --yes"), "on broker-a", "on broker-b")
	r.has(r.run("group lag billing"), "4 messages behind")
}

func TestAChangeReachesMastersThatHaveHadNoSend(t *testing.T) {
	r, _ := newMasters(t)
	r.run("send orders first")
	r.fails("topic create orders --queues 2", "exists already")
	if on := objects[admin.Topic](r, "topic list orders"); len(on) != 1 {
		t.Fatalf("a refused creation left %+v", on)
	}
	r.has(r.run("topic update orders --ordered"), "changed on", "created on")
	r.has(r.run("topic create orders --ordered"), "unchanged on broker-a", "unchanged on broker-b")
	r.run("topic update orders --no-writable")
	r.fails("send orders refused")
}

func TestAMasterThatIsDownFailsTheCommand(t *testing.T) {
	r, b := newMasters(t)
	r.run("topic create orders --queues 1")
	r.pipe(numbers(0, 4), "send orders")
	consumer, _ := r.consume("billing", "orders", failAlways)
	r.await("all are dead letters", func() bool { return strings.Count(r.run("dlq export billing"), "\n") == 4 })
	r.must(consumer.Close(t.Context()))
	r.must(b.Server().Close())

	for line, shown := range map[string]string{
		"topic list":                     "orders broker-a",
		"topic show orders":              "orders broker-a",
		"topic create refunds":           "created on broker-a",
		"topic update orders --readable": "changed on broker-a",
		"message list orders --limit 1":  "broker-a",
		"group list":                     "billing broker-a",
		"group lag billing --json":       `"complete":false`,
		"group pause billing":            "paused on broker-a",
		"timer list":                     "",
		"transaction list":               "",
		"dlq export billing --all":       "broker-a",
		"dlq replay billing --yes":       "Replayed 2",
	} {
		r.has(r.fails(line, "broker-b: "), shown)
	}
	for _, line := range []string{"topic delete orders", "group delete billing", "group reset billing orders --to end"} {
		r.fails(line+" --yes", "broker-b: ", "nothing was changed")
	}
	if shown := r.fails("doctor", "broker-b: ", "the examination is incomplete"); strings.Contains(shown, "No problems") {
		t.Errorf("the doctor says %q", shown)
	}
	r.run("topic show orders --broker broker-a")
}
