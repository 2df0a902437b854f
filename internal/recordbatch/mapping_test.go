package recordbatch_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zlib"
	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/recordbatch"
	"github.com/apogeemq/apogee/internal/recordbatch/batchtest"
)

func asMessage(s *recordbatch.Stored, delta int, r recordbatch.Record) message.Stored {
	m, stamp := new(recordbatch.Expander).Message(s, delta, &r)
	return message.Append(nil, &m, &stamp)
}

func messageOf(t testing.TB, r recordbatch.Record) message.Stored {
	s, o, err := store(plain.Build(recordbatch.NoProducer, r))
	if err != nil {
		t.Fatal(err)
	}
	return asMessage(s, 0, o.Record(0))
}

func TestHeadersBecomePropertiesThatSteerNothing(t *testing.T) {
	value := []byte("v")
	for want, r := range map[string]recordbatch.Record{
		"KEYS=order 1 color=red __TypeId__=Order":       {Key: []byte("order 1"), Value: value, Headers: batchtest.Headers("color", "red", "__TypeId__", "Order")},
		"KEYS=0x61616161616161616161611f61616161 exact": {Key: []byte("aaaaaaaaaaa\x1Faaaa"), Value: value},
		"KEYS=0x00ff exact":                             {Key: []byte{0, 0xFF}, Value: value},
		"TAGS=paid apogee-tag=paid":                     {Value: value, Headers: batchtest.Headers(recordbatch.HeaderTag, "paid")},
		"header.TAGS=a header.DELAY=3 header.UNIQ_KEY=b header.DIVERTED=c header.RETRY_TOPIC=d header.APOGEE_RECORD=e exact": {
			Value: value, Headers: batchtest.Headers("TAGS", "a", "DELAY", "3", "UNIQ_KEY", "b", group.PropertyDiverted, "c", group.PropertyRetryTopic, "d", "APOGEE_RECORD", "e"),
		},
		"exact":  {Value: value, Headers: batchtest.Headers("a", "x\x02DELAY\x013", "b\x01c\x02DELAY", "3", recordbatch.HeaderTag, "\x02DELAY\x013")},
		"fits=1": {Value: value, Headers: batchtest.Headers("huge", strings.Repeat("x", 40_000), "fits", "1")},
	} {
		var got []string
		for name, value := range messageOf(t, r).Properties().All {
			switch string(name) {
			case "APOGEE_RECORD":
				got = append(got, "exact")
			case message.PropertyUniqueID:
				if position, ok := recordbatch.PositionInID(value); !ok || position != stamp.Position {
					t.Errorf("the id is %s", value)
				}
			default:
				got = append(got, fmt.Sprintf("%s=%s", name, value))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCopyOfARecordsMessageIsTheRecordAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := randomRecords(t)
		s, o, err := store(plain.Build(recordbatch.NoProducer, records...))
		if err != nil {
			t.Fatal(err)
		}
		hashes := slices.Collect(s.KeyHashes)
		for delta, want := range records {
			m := asMessage(s, delta, o.Record(delta))
			if m.Message().BornHost != stamp.BornHost || m.QueueOffset() != stamp.QueueOffset+int64(delta) || m.Queue() != stamp.Queue {
				t.Fatalf("record %d became %+v", delta, m.Message())
			}
			labels := m.Properties().Labels()
			if labels.Keys != nil && !slices.Contains(hashes, message.Hash(labels.Keys)) || labels.Tag != nil && !s.Tagged() {
				t.Fatalf("the index would miss %q", labels)
			}
			// The copy also has the message's labels as headers.
			got := new(recordbatch.Converter).Record(m)
			var own recordbatch.Headers
			for name, value := range got.Headers.All {
				if !bytes.Equal(value, m.Properties().Get(string(name))) || !message.IsSystemProperty(string(name)) || own.Count < want.Headers.Count && m.Properties().Get("APOGEE_RECORD") != nil {
					own.Add(name, value)
				}
			}
			if got.Headers = own; batchtest.Spell(got) != batchtest.Spell(want) {
				t.Fatalf("got %s, want %s", batchtest.Spell(got), batchtest.Spell(want))
			}
		}
	})
}

func TestWhatAForwarderChangesReachesKafkaConsumers(t *testing.T) {
	m := messageOf(t, recordbatch.Record{Timestamp: 5, Key: []byte{0}, Value: []byte("v"), Headers: batchtest.Headers("DELAY", "3", "stage", "raw")}).Message()
	m.Properties = m.Properties.With("KEYS", "new").With("stage", "priced").With("__mine", "1")
	got := new(recordbatch.Converter).Record(message.Append(nil, &m, &message.Stamp{}))
	var headers []string
	for name, value := range got.Headers.All {
		if !message.IsSystemProperty(string(name)) || string(name) == "DELAY" {
			headers = append(headers, fmt.Sprintf("%s=%s", name, value))
		}
	}
	if got, want := fmt.Sprintf("%s %s", got.Key, headers), "new [DELAY=3 stage=raw stage=priced __mine=1]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMessageBecomesARecordWithItsBodyInflated(t *testing.T) {
	var deflated bytes.Buffer
	w := zlib.NewWriter(&deflated)
	if _, err := w.Write([]byte("body")); err != nil || w.Close() != nil {
		t.Fatal("cannot compress:", err)
	}
	p := message.Properties(nil).With("TAGS", "paid").With("KEYS", "a b").With("WAIT", "true").With("color", "red").With("APOGEE_RECORD", "AAZ4")
	for want, m := range map[string]message.Message{
		`5 "a b"="body" "TAGS":"paid" "KEYS":"a b" "color":"red"`: {Body: deflated.Bytes(), SysFlag: message.FlagCompressed, BornTime: 5, Properties: p},
		`9 null=""`: {},
		`9 null="junk" "APOGEE_BODY_ERROR":"the body cannot be inflated: zlib: invalid header"`: {Body: []byte("junk"), SysFlag: message.FlagCompressed},
	} {
		if got := batchtest.Spell(new(recordbatch.Converter).Record(message.Append(nil, &m, &message.Stamp{StoreTime: 9}))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzConverter(f *testing.F) {
	f.Add([]byte(messageOf(f, recordbatch.Record{Key: []byte{0}, Headers: batchtest.Headers("a", "", "a", "b")}).Properties()))
	f.Fuzz(func(t *testing.T, properties []byte) {
		m := message.Message{Properties: properties[:min(len(properties), message.MaxPropertiesSize)]}
		r := new(recordbatch.Converter).Record(message.Append(nil, &m, &message.Stamp{}))
		if err := decoder.Check(plain.Build(recordbatch.NoProducer, r), new(recordbatch.Checked)); err != nil {
			t.Fatal(err)
		}
	})
}
