package message_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/message"
)

func FuzzParseID(f *testing.F) {
	for _, host := range []string{"10.0.0.1:10911", "[2001:db8::1]:10911"} {
		id := string(message.AppendID(nil, netip.MustParseAddrPort(host), 1<<40))
		if parsed, position, valid := message.ParseID(id); parsed.String() != host || position != 1<<40 || !valid {
			f.Fatalf("%s reads as %v and %d", id, parsed, position)
		}
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		host, position, valid := message.ParseID(id)
		if again := string(message.AppendID(nil, host, position)); valid && !host.Addr().Is4In6() && !strings.EqualFold(again, id) {
			t.Fatalf("%s comes back as %s", id, again)
		}
	})
}

func TestAddedPropertiesLeaveAWholeMessage(t *testing.T) {
	more := message.Properties(nil).With("MSG_REGION", "eu")
	full := "a\x01" + strings.Repeat("b", message.MaxPropertiesSize-10)
	for own, want := range map[string]string{"": string(more), "a\x01b": "a\x01b\x02" + string(more), string(more): string(more), full: full} {
		buf := message.Append([]byte("before"), &message.Message{Body: []byte("body"), Properties: message.Properties(own)}, &message.Stamp{Topic: "orders"})
		m, rest, err := message.Cut(message.AddProperties(buf, len("before"), more)[len("before"):])
		if err != nil || len(rest) > 0 || string(m.Properties()) != want || string(m.Body()) != "body" {
			t.Errorf("the properties %.20q do not become %.20q: %v", own, want, err)
		}
	}
}
