package group

import (
	"testing"
	"time"
)

type quietClient struct{}

func (*quietClient) GroupChanged(string)                         {}
func (*quietClient) Recheck(string)                              {}
func (*quietClient) Identify(_, _ string)                        {}
func (*quietClient) ResetOffsets(_, _ string, _ map[int32]int64) {}

// BenchmarkPull is all that the registry does for a pull with a commit, in a group at rest.
func BenchmarkPull(b *testing.B) {
	r, client, queue := NewRegistry(func() {}), new(quietClient), Queue{"orders", 0}
	r.Join(time.Now(), client, "billing", Member{ClientID: "a", Subscriptions: map[string]Subscription{queue.Topic: {}}})
	r.Advance(time.Now().Add(time.Minute))
	b.ReportAllocs()
	for offset := int64(0); b.Loop(); offset += 32 {
		r.Commit(time.Now(), Commit{Client: client, Group: "billing", Queue: queue, Offset: offset, OnPull: true})
		now, p := time.Now(), Pull{Client: client, Group: "billing", Queue: queue, Offset: offset}
		if verdict := r.Admit(now, &p); verdict.Action != Feed || !r.Fed(now, &p, verdict, Reading{Next: offset + 32, Found: true}) {
			b.Fatal("the pull is not fed")
		}
	}
}
