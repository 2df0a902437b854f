package message_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/message"
)

var someHost = rapid.SampledFrom([]netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:10911"), netip.MustParseAddrPort("[::1]:65535")})

func someBytes(t *rapid.T, label string) []byte {
	return append([]byte{}, rapid.SliceOf(rapid.Byte()).Draw(t, label)...)
}

func TestMessagesReadBackWithAnyHosts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := message.Message{
			Body: someBytes(t, "body"), Properties: someBytes(t, "properties"), Flag: rapid.Int32().Draw(t, "flag"), SysFlag: 0x201,
			Reconsumes: rapid.Int32().Draw(t, "reconsumes"), BornTime: rapid.Int64().Draw(t, "born"), BornHost: someHost.Draw(t, "sender"),
		}
		stamp, host := message.Stamp{Topic: "orders", Queue: 3, QueueOffset: 1 << 40, Position: 1 << 50, StoreTime: 7}, someHost.Draw(t, "broker")
		encoded := message.SetStoreHost(message.Append([]byte("before"), &sent, &stamp), len("before"), host)

		m, rest, err := message.Cut(append(encoded[len("before"):], "after"...))
		if err != nil || string(rest) != "after" {
			t.Fatalf("rest %q: %v", rest, err)
		}
		got := message.Stamp{Topic: string(m.Topic()), Queue: m.Queue(), QueueOffset: m.QueueOffset(), Position: m.Position(), StoreTime: m.StoreTime()}
		if got != stamp || m.StoreHost() != host || !reflect.DeepEqual(m.Message(), sent) {
			t.Fatalf("got %+v at %v: %+v", got, m.StoreHost(), m.Message())
		}
	})
}

func TestIDsSpellAddressAndPosition(t *testing.T) {
	for host, want := range map[string]string{
		"127.0.0.1:10911":          "7F00000100002A9F00000000000000FF",
		"[::ffff:127.0.0.1]:10911": "7F00000100002A9F00000000000000FF",
		"[::1]:10911":              "0000000000000000000000000000000100002A9F00000000000000FF",
	} {
		if got := message.AppendID(nil, netip.MustParseAddrPort(host), 255); string(got) != want {
			t.Errorf("%s: got %s", host, got)
		}
	}
}

func TestIDsAgreeWithPrintf(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		position := rapid.Int64Min(0).Draw(t, "position")
		if got := message.AppendID(nil, netip.AddrPort{}, position); string(got) != fmt.Sprintf("%032X", position) {
			t.Fatalf("got %s", got)
		}
	})
}

func TestPropertiesAgreeWithSplitting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := rapid.SliceOfN(rapid.SampledFrom([]byte("\x00\x01\x02\x03\x81aaaaaaaa")), 0, 60).Draw(t, "properties")
		var want, got []string
		for pair := range bytes.SplitSeq(p, []byte{2}) {
			if name, value, _ := bytes.Cut(pair, []byte{1}); len(name) > 0 && len(value) > 0 {
				want = append(want, string(name), string(value))
			}
		}
		for name, value := range message.Properties(p).All {
			got = append(got, string(name), string(value))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		last := map[string]string{"a": "", "aa": ""}
		for pair := range slices.Chunk(want, 2) {
			last[pair[0]] = pair[1]
		}
		for name, value := range last {
			if got := message.Properties(p).Get(name); string(got) != value {
				t.Fatalf("%q is %q, want %q", name, got, value)
			}
		}
	})
}

func TestLabelsFollowTheClientsReading(t *testing.T) {
	labels := message.Properties("TAGS\x01old\x02\x01x\x02KEYS\x01 a  b\x02junk\x02UNIQ_KEY\x01id\x02TAGS\x01\x02TAGS\x01new").Labels()
	keys := bytes.Join(slices.Collect(labels.SearchKeys), []byte(","))
	if string(labels.Tag) != "new" || string(keys) != "id,a,b" {
		t.Fatalf("tag %q, keys %q", labels.Tag, keys)
	}
}

// Index files hold these values.
func TestHashNeverChanges(t *testing.T) {
	if got := message.Hash(nil); got != 0x38D394C2 {
		t.Fatalf("got %#x", got)
	}
}

func TestBatchesHaveALimit(t *testing.T) {
	entry := message.AppendBatchEntry(nil, &message.Message{})
	for count, want := range map[int]error{message.MaxBatchCount: nil, message.MaxBatchCount + 1: message.ErrMalformed} {
		if _, err := message.SplitBatch(nil, &message.Message{Body: bytes.Repeat(entry, count)}); !errors.Is(err, want) {
			t.Errorf("%d entries: %v", count, err)
		}
	}
}

func FuzzCut(f *testing.F) {
	f.Add(message.Append(nil, &message.Message{Body: []byte("body"), Properties: message.Properties("KEYS\x01a b")}, &message.Stamp{Topic: "t"}))
	f.Fuzz(func(t *testing.T, input []byte) {
		m, rest, err := message.Cut(input)
		if err != nil {
			return
		}
		parts := m.Message()
		if len(m)+len(rest) != len(input) || len(parts.Body)+len(m.Topic())+len(parts.Properties) > len(m)-91 || !m.StoreHost().IsValid() {
			t.Fatalf("%d bytes became %d and %d", len(input), len(m), len(rest))
		}
		for key := range parts.Properties.Labels().SearchKeys {
			if len(key) == 0 {
				t.Fatal("an empty key")
			}
		}
	})
}

func FuzzSplitBatch(f *testing.F) {
	f.Add(message.AppendBatchEntry(nil, &message.Message{Body: []byte("body"), Properties: message.Properties("a\x01b"), Flag: 3}))
	f.Fuzz(func(t *testing.T, input []byte) {
		first, err := message.SplitBatch(nil, &message.Message{Body: input})
		if err != nil {
			return
		}
		var again []byte
		for _, m := range first {
			again = message.AppendBatchEntry(again, &m)
		}
		if second, err := message.SplitBatch(nil, &message.Message{Body: again}); err != nil || len(again) != len(input) || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v became %+v: %v", first, second, err)
		}
	})
}
