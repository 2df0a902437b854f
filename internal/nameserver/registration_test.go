package nameserver

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"runtime"
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/caller"
	"github.com/apogeemq/apogee/internal/wire"
)

func frameOf(tb testing.TB, header caller.Fields, body []byte) *wire.Frame {
	e := wire.Begin(nil, wire.Header{Encoding: wire.Binary, Code: wire.RegisterBroker})
	for name, value := range header {
		e.Text(name, fmt.Sprint(value))
	}
	frame := new(wire.Frame)
	if err := frame.Decode(e.End(body)); err != nil {
		tb.Fatal(err)
	}
	return frame
}

func TestBadRegistrationIsRefusedWithItsCause(t *testing.T) {
	table := func(topics string) string {
		return `{"topicConfigSerializeWrapper":{"topicConfigTable":{` + topics + `}}}`
	}
	for _, bad := range []struct {
		header      caller.Fields
		body, cause string
	}{
		{caller.Fields{"compressed": true}, "{}", "compressedRegister=false"},
		{caller.Fields{"bodyCrc32": 1}, "{}", "checksum"},
		{caller.Fields{"brokerName": "a;b"}, "{}", "without : or ;"},
		{caller.Fields{"brokerAddr": `x:1,0:y:1`}, "{}", "HOST:PORT"},
		{caller.Fields{"brokerId": -1}, "{}", "id of 0 or more"},
		{nil, "[", "cannot read"},
		{nil, table(`"t":{"writeQueueNums":2000000000}`), "0 to 65536 queues"},
		{nil, table(`"t":{"layout":"a"}`), "not a layout"},
		{nil, table(strings.Repeat(`"t":{},`, maxGroupTopics) + `"t":{}`), "topics at most"},
		{nil, `{"apogee":{"deleted":[` + strings.Repeat(`"",`, maxGroupTopics) + `""]}}`, "names at most"},
		{nil, `{"apogee":{"group":"1","host":"x","advertise":["a b"]}}`, "not an address"},
	} {
		header := says{host: "x"}.header()
		maps.Copy(header, bad.header)
		if _, err := parseRegistration(frameOf(t, header, []byte(bad.body))); err == nil || !strings.Contains(err.Error(), bad.cause) {
			t.Errorf("got %v, want %q", err, bad.cause)
		}
	}
}

// Whatever is taken must give routes that the Go client can cut up as text.
func FuzzRegistration(f *testing.F) {
	f.Add("a", "x:1", says{host: "x"}.body())
	f.Add("a", "[::1]:1", says{host: "::1", group: 1, topics: map[string]share{"t": {ReadQueues: 1, Ordered: true, Layout: "a:1;b:2"}}}.body())
	f.Add("a", "x:1", []byte(`{"topicConfigSerializeWrapper":{"topicConfigTable":{"t":{"order":true,"writeQueueNums":3}}},"apogee":{"group":"1","host":"h","advertise":["10.0.0.0/8=g:5"],"deleted":["t"]}}`))
	f.Fuzz(func(t *testing.T, name, address string, body []byte) {
		r, err := parseRegistration(frameOf(t, caller.Fields{"brokerName": name, "clusterName": "c", "brokerId": 0, "brokerAddr": address}, body))
		if err != nil {
			return
		}
		registry := NewRegistry(0, Admission{AnyBroker: true}, slog.New(slog.DiscardHandler))
		if _, err := registry.register(r); err != nil {
			return
		}
		for _, topic := range registry.topics() {
			route, err := registry.route(topic, netip.MustParseAddr("10.0.0.1"))
			if err != nil {
				continue
			}
			if err := broker.CheckLayout(route.Layout); err != nil {
				t.Fatal(err)
			}
			for _, g := range route.Groups {
				if strings.ContainsAny(g.Addresses[masterID], "\\\" ,{}") {
					t.Fatalf("the address %q", g.Addresses[masterID])
				}
			}
		}
	})
}

// BenchmarkLargeCluster has 10,000 topics on each of 100 groups.
func BenchmarkLargeCluster(b *testing.B) {
	const groups, topicCount = 100, 10_000
	topics := map[string]share{}
	for i := range topicCount {
		topics[fmt.Sprint("order-events-", i)] = orders["orders"]
	}
	registry := NewRegistry(0, Admission{AnyBroker: true}, slog.New(slog.DiscardHandler))
	request := func(i int, topics map[string]share) *wire.Frame {
		r := says{name: fmt.Sprint("broker-", i), host: fmt.Sprint("10.0.0.", i), group: uint64(i + 1), topics: topics}
		header := r.header()
		header["heartbeatTimeoutMillis"] = maxLife.Milliseconds()
		return frameOf(b, header, r.body())
	}
	register := func(request *wire.Frame, partial bool) {
		r, err := parseRegistration(request)
		if err == nil {
			r.own.Partial = partial
			_, err = registry.register(r)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	empty := heap()
	for i := range groups {
		register(request(i, topics), false)
	}
	full := heap()

	b.Run("route", func(b *testing.B) {
		var body []byte
		for b.Loop() {
			route, err := registry.route("order-events-77", netip.Addr{})
			if err != nil || len(route.Groups) != groups {
				b.Fatal(route, err)
			}
			body, _ = json.Marshal(route)
		}
		b.ReportMetric(float64(len(body)), "route-bytes")
		b.ReportMetric(full-empty, "registry-MiB")
	})
	for name, frame := range map[string]*wire.Frame{"register-all": request(0, topics), "register-change": request(0, orders)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				register(frame, name == "register-change")
			}
		})
	}
}
