package trace_test

import (
	"fmt"
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/trace"
)

func TestSavedSpansHaveEachActOnceAndAtItsTime(t *testing.T) {
	const offsets = 40
	rapid.Check(t, func(t *rapid.T) {
		type fact struct {
			who    string
			offset int64
		}
		var recorder trace.Recorder
		var saved []*trace.Span
		happened, now, next := map[fact][]int64{}, int64(1), int64(0)
		for range rapid.IntRange(1, 60).Draw(t, "acts") {
			act := trace.Act{Group: "billing", Kind: trace.StepDelivered, Who: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "who")}
			first := rapid.OneOf(rapid.Just(next), rapid.Int64Range(0, offsets)).Draw(t, "first")
			next, now = min(first+rapid.Int64Range(0, 5).Draw(t, "count"), offsets), now+rapid.Int64Range(0, 80).Draw(t, "pause")
			recorder.Add(&act, first, next, now)
			for offset := first; offset < next; offset++ {
				happened[fact{act.Who, offset}] = append(happened[fact{act.Who, offset}], now)
			}
			saved = append(saved, recorder.Take(rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "limit"))...)
		}
		for _, s := range append(saved, recorder.TakeOf(func(*trace.Act) bool { return true })...) {
			decoded, err := trace.DecodeSpan(s.Append(nil))
			if err != nil {
				t.Fatal(err)
			}
			for offset := range int64(offsets) {
				decoded.At(offset, func(from, until int64) {
					times := happened[fact{decoded.Who, offset}]
					if len(times) == 0 || times[0] < from || times[0] > until || until-from >= 100 {
						t.Fatalf("offset %d is recorded from %d to %d, and happened at %v", offset, from, until, times)
					}
					happened[fact{decoded.Who, offset}] = times[1:]
				})
			}
		}
		if maps.DeleteFunc(happened, func(_ fact, times []int64) bool { return len(times) == 0 }); len(happened) > 0 {
			t.Fatalf("not recorded: %v", happened)
		}
	})
}

func TestSteadyReadingIsOneSmallRowAndAllocatesNothing(t *testing.T) {
	var recorder trace.Recorder
	act, next := trace.Act{Group: "billing", Kind: trace.StepDelivered, Who: "a"}, int64(0)
	allocations := testing.AllocsPerRun(10_000, func() {
		recorder.Add(&act, next, next+32, next/320)
		next += 32
	})
	if spans := recorder.Take(2); allocations != 0 || len(spans) != 1 || len(spans[0].Append(nil)) > 128 {
		t.Fatalf("%v allocations for each pull, and the spans %v", allocations, spans)
	}
}

func TestRecorderThatNobodyEmptiesStopsGrowingAndOwnsUp(t *testing.T) {
	var recorder trace.Recorder
	for i := range 140_000 {
		recorder.Add(&trace.Act{Who: fmt.Sprint(i)}, 0, 1, 500)
	}
	if spans, crowded := recorder.Waiting(); spans != 128<<10 || !crowded {
		t.Fatalf("%d spans wait, crowded: %t", spans, crowded)
	}
	recorder.Take(140_000)
	recorder.AddStart(&trace.Act{Kind: trace.StepStarted}, 1, 900)
	var wholeSince int64
	if recorder.Take(1)[0].At(0, func(from, _ int64) { wholeSince = from }); wholeSince != 500 {
		t.Fatalf("the records claim to be whole since %d", wholeSince)
	}
}

func FuzzDecodeSpan(f *testing.F) {
	f.Add(trace.NewSpan(trace.Act{Group: "billing", Kind: trace.StepSkipped, Who: "root", Filter: "a"}, 5, 1<<40, 1e12, 1e12).Append(nil))
	f.Fuzz(func(t *testing.T, row []byte) {
		first, err := trace.DecodeSpan(row)
		if err != nil {
			return
		}
		if second, err := trace.DecodeSpan(first.Append(nil)); err != nil || fmt.Sprint(*first) != fmt.Sprint(*second) {
			t.Fatalf("%v comes back as %v: %v", first, second, err)
		}
	})
}

// A pull records a delivery and a commit. Here it also saves them, but for the store's part.
func BenchmarkRecordingAPull(b *testing.B) {
	for _, queues := range []int64{16, 10_000} {
		b.Run(fmt.Sprint(queues, " queues"), func(b *testing.B) {
			const pullsPerMillisecond, saveEvery = 100, 1_500_000
			var recorder trace.Recorder
			var row []byte
			for i := int64(0); b.Loop(); i++ {
				act, offset := trace.Act{Queue: int32(i % queues), Group: "billing", Who: "10.0.0.1@4242#1234567890"}, i/queues*32
				for _, act.Kind = range []trace.Kind{trace.StepDelivered, trace.StepPassed} {
					recorder.Add(&act, offset, offset+32, i/pullsPerMillisecond)
				}
				if i%saveEvery == saveEvery-1 {
					for _, s := range recorder.Take(saveEvery) {
						row = s.Append(row[:0])
					}
				}
			}
		})
	}
}
