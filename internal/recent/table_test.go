package recent

import (
	"fmt"
	"runtime"
	"testing"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/message"
)

const window = 15_000

func TestTableFindsEverySendInDoubtAndNoOther(t *testing.T) {
	type sent struct {
		Attempt
		sender Sender
		time   int64
	}
	rapid.Check(t, func(t *rapid.T) {
		table, model := NewTable(1<<20, rapid.IntRange(0, 5000).Draw(t, "reserved")), map[uint64]*sent{}
		position, settled, now, senders := int64(0), int64(0), int64(1e12), []Sender{1, 2, 3}
		sender := func(t *rapid.T) *Sender { return &senders[rapid.IntRange(0, 2).Draw(t, "sender")] }
		t.Repeat(map[string]func(*rapid.T){
			"send": func(t *rapid.T) {
				from := *sender(t)
				for range rapid.IntRange(1, 50).Draw(t, "count") {
					position++
					fingerprint, a := scramble(position)&^(orphanShards-2), Attempt{Position: position, Born: uint16(now)} // Two shards, so that they fill.
					table.Add(fingerprint, from, a, now)
					table.Settle(settled)
					model[fingerprint] = &sent{a, from, now}
				}
			},
			"retry": func(t *rapid.T) {
				fingerprint, by := scramble(rapid.Int64Range(0, position).Draw(t, "position"))&^(orphanShards-2), *sender(t)
				if a, found := table.Find(fingerprint); found {
					table.Adopt(fingerprint, by, a, now)
					model[fingerprint].sender, model[fingerprint].Orphaned = by, false
				}
			},
			"answer": func(t *rapid.T) {
				settled = rapid.Int64Range(settled, position+1).Draw(t, "settled")
				table.Settle(settled)
			},
			"close": func(t *rapid.T) {
				closing := sender(t)
				table.Orphan(*closing)
				for _, s := range model {
					s.Orphaned = s.Orphaned || s.sender == *closing
				}
				*closing += 3
			},
			"wait": func(t *rapid.T) {
				now += rapid.Int64Range(0, window+1000).Draw(t, "milliseconds")
				table.Expire(now, window)
			},
			"": func(t *rapid.T) {
				for fingerprint, want := range model {
					got, found := table.Find(fingerprint)
					inDoubt := want.Orphaned || want.Position >= settled
					if found && (!inDoubt || got.Position != want.Position || got.Orphaned != want.Orphaned) || !found && inDoubt && now-want.time <= window {
						t.Fatalf("at %d: got %v, %v, want %v", now, got, found, *want)
					}
				}
			},
		})
	})
}

// fill makes sends from four connections at a rate for each millisecond, and returns the time after them.
func fill(table *Table, from, to, rate int64) (now int64) {
	const entry = 64
	for i := from; i < to; i++ {
		if now = i / rate; i%entry == 0 {
			table.Settle(i - 4*entry)
		}
		if i%(1000*rate) == 0 {
			table.Expire(now, window)
		}
		if _, found := table.Find(scramble(i)); !found {
			table.Add(scramble(i), Sender(i/entry%4), Attempt{Position: i}, now)
		}
	}
	return now
}

func scramble(i int64) uint64 {
	x := uint64(i+1) * 0x9E3779B97F4A7C15
	return (x^x>>29)*0xBF58476D1CE4E5B9>>1 ^ x<<7
}

func (t *Table) size() (bytes int) {
	for _, a := range []*attempts{t.waiting, t.orphans} {
		for i := 0; a != nil && i < len(a.shards); i++ {
			bytes += 16 * len(a.shards[i].slots)
		}
	}
	for _, r := range t.runs {
		for _, sends := range r.bySender {
			bytes += 16 * cap(sends)
		}
	}
	return bytes
}

func TestTableIsBoundedByCountAndShrinksToNothing(t *testing.T) {
	const limit, sends = 100_000, 1_000_000
	table := NewTable(limit, 0)
	now := fill(table, 0, sends, 1000)
	for sender := range Sender(4) {
		table.Orphan(sender)
	}
	if _, found := table.Find(scramble(sends - limit + runSends)); !found {
		t.Error("a send within the limit is forgotten")
	}
	if _, found := table.Find(scramble(sends - limit - 2*runSends)); found {
		t.Error("a send beyond the limit is kept")
	}
	if size := table.size(); size > 40*limit {
		t.Errorf("it takes %d bytes for %d sends", size, limit)
	}
	for i := range int64(60) {
		now += 1000
		table.Add(scramble(sends+i), 4, Attempt{Position: sends + i}, now)
		table.Expire(now, window)
	}
	if size := table.size(); size > 1<<19 {
		t.Errorf("it takes %d bytes for a trickle", size)
	}
	if table.Expire(now+window+1, window); table.size() != 0 {
		t.Errorf("it takes %d bytes when idle", table.size())
	}
}

func TestFingerprintFollowsAllThatMakesASendTheSame(t *testing.T) {
	of := func(topic, body, properties string, count int) uint64 {
		messages := make([]message.Message, count)
		messages[0] = message.Message{Body: []byte(body), Properties: []byte(properties)}
		fingerprint, hasID := Fingerprint(topic, messages)
		if hasID != (messages[0].Properties.Get(message.PropertyUniqueID) != nil) {
			t.Errorf("%q has an id: %v", properties, hasID)
		}
		return fingerprint
	}
	const plain = "UNIQ_KEY\x01a\x02n\x0112\x02"
	if of("t", "b", plain, 1) != of("t", "b", "n\x0112\x02UNIQ_KEY\x01a", 1) {
		t.Error("the order of properties counts")
	}
	for i, other := range []uint64{
		of("u", "b", plain, 1), of("t", "c", plain, 1), of("t", "b", plain, 2),
		of("t", "b", "UNIQ_KEY\x01a\x02n\x0121\x02", 1), of("t", "b", "UNIQ_KEY\x01\x02", 1), of("t", "b", "X_UNIQ_KEY\x01a", 1),
	} {
		if other == of("t", "b", plain, 1) {
			t.Errorf("difference %d does not count", i)
		}
	}
}

func FuzzFingerprintSeesAnIDWhereClientsDo(f *testing.F) {
	f.Add([]byte("a\x01b\x02UNIQ_KEY\x01id"))
	f.Fuzz(func(t *testing.T, properties []byte) {
		want := false
		for name := range message.Properties(properties).All {
			want = want || string(name) == message.PropertyUniqueID
		}
		if _, hasID := Fingerprint("", []message.Message{{Properties: properties}}); hasID != want {
			t.Fatalf("got %v, want %v", hasID, want)
		}
	})
}

// BenchmarkFindAndAdd is what the table costs a send, with a full window behind it.
func BenchmarkFindAndAdd(b *testing.B) {
	for _, perSecond := range []int64{16_000, 130_000, 500_000} {
		table, sends := NewTable(8<<20, 0), 20*perSecond
		b.Run(fmt.Sprint(perSecond, " requests a second"), func(b *testing.B) {
			if table.count == 0 {
				fill(table, 0, sends, perSecond/1000)
				runtime.GC()
			}
			b.ReportAllocs()
			b.ResetTimer()
			fill(table, sends, sends+int64(b.N), perSecond/1000)
			sends += int64(b.N)
			b.ReportMetric(float64(table.size())/1e6, "MB")
		})
	}
}

// BenchmarkLoad is what a new leader spends on each send of the last window.
func BenchmarkLoad(b *testing.B) {
	const sends = 2_000_000
	for b.Loop() {
		table := NewTable(8<<20, sends)
		for i := range int64(sends) {
			table.AddOrphan(scramble(i), i, i/130)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*sends), "ns/send")
}

// BenchmarkOrphan is what a closing connection costs for each of its sends in the window.
func BenchmarkOrphan(b *testing.B) {
	const sends = 2_000_000
	for b.Loop() {
		b.StopTimer()
		table := NewTable(8<<20, 0)
		fill(table, 0, sends, 140)
		b.StartTimer()
		table.Orphan(0)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*sends/4), "ns/send")
}

func BenchmarkFingerprint(b *testing.B) {
	properties := message.Properties{}.With("UNIQ_KEY", "7F0000010001BE7C0123456789ABCDEF").With("WAIT", "true").With("KEYS", "0123456789ABCDEF").With("TAGS", "TagA")
	for _, size := range []int{128, 1024} {
		b.Run(fmt.Sprint(size, " bytes"), func(b *testing.B) {
			b.ReportAllocs()
			messages := []message.Message{{Body: make([]byte, size), Properties: properties}}
			for b.Loop() {
				Fingerprint("orders", messages)
			}
		})
	}
}
