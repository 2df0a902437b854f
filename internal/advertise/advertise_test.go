package advertise_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/advertise"
)

func lookup(_ context.Context, _, host string) ([]netip.Addr, error) {
	if host == "unknown.test" {
		return nil, errors.New("no such host")
	}
	return []netip.Addr{netip.MustParseAddr("2001:db8::7"), netip.MustParseAddr("192.0.2.7")}, nil
}

func book(texts ...string) (*advertise.Book, error) {
	rules := make([]advertise.Rule, len(texts))
	for i, text := range texts {
		if err := rules[i].UnmarshalText([]byte(text)); err != nil {
			return nil, err
		}
	}
	return advertise.NewBook(context.Background(), rules, 10911, lookup)
}

func TestEachClientGetsTheFirstRuleThatCoversIt(t *testing.T) {
	b, err := book("10.1.0.0/16=mq.test:30911", "10.0.0.0/8 = 192.0.2.1", "fd00::/8=[2001:db8::1]:1")
	if err != nil {
		t.Fatal(err)
	}
	for remote, want := range map[string][2]string{
		"10.1.2.3":  {"mq.test:30911", "192.0.2.7:30911"},
		"10.2.2.3":  {"192.0.2.1:10911", "192.0.2.1:10911"},
		"fd00::1":   {"[2001:db8::1]:1", "[2001:db8::1]:1"},
		"127.0.0.1": {"127.0.0.5:10911", "127.0.0.5:10911"},
	} {
		if got := b.For(netip.MustParseAddr("127.0.0.5"), netip.MustParseAddr(remote)); got.Route != want[0] || got.IP.String() != want[1] {
			t.Errorf("%s got %v", remote, got)
		}
	}
}

func TestBadRulesNameTheirFault(t *testing.T) {
	for text, want := range map[string]string{
		"": "dial", "0.0.0.0": "dial", "http://mq": "port", "mq:0": "port", "mq:70000": "port", `a"b`: "dial",
		"10.0.0.0=mq": "range", "unknown.test": "no such host",
	} {
		if _, err := book(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzRule(f *testing.F) {
	f.Add("0.0.0.0/0=[::1]:5")
	f.Fuzz(func(t *testing.T, text string) {
		b, err := book(text)
		if err != nil {
			return
		}
		got := b.For(netip.IPv6Loopback(), netip.IPv6Loopback())
		// The Go client cuts routes apart as raw text.
		if _, _, err := net.SplitHostPort(got.Route); err != nil || !got.IP.IsValid() || strings.ContainsAny(got.Route, `", \`) {
			t.Fatalf("%q gives %v", text, got)
		}
	})
}
