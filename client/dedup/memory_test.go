package dedup_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/client/dedup"
	"github.com/apogeemq/apogee/client/dedup/internal/storetest"
)

func TestMemoryKeepsTheContract(t *testing.T) { storetest.Run(t, dedup.NewMemory(0)) }

func TestMemoryRemembersExactlyTheLastKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		window := rapid.IntRange(1, 8).Draw(t, "window")
		store := dedup.NewMemory(window)
		var last []byte
		for _, id := range rapid.SliceOf(rapid.ByteMax(12)).Draw(t, "ids") {
			verdict, _ := store.Claim(t.Context(), dedup.Key{id}, dedup.Owner{1}, time.Hour)
			if known := slices.Contains(last, id); known != (verdict == dedup.Handled) {
				t.Fatalf("after %v, id %d got verdict %d", last, id, verdict)
			} else if !known {
				last = append(last, id)
				last = last[max(0, len(last)-window):]
			}
			_ = store.Confirm(t.Context(), dedup.Key{id})
		}
	})
}
