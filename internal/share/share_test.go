package share_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/share"
)

func takeAll(h *share.Holder) (taken int64) {
	for h.Take(1) {
		taken++
	}
	return taken
}

func TestEachAccountLeavesSomeForTheNext(t *testing.T) {
	pool := share.Pool{Limit: 1000}
	for i, want := range []int64{800, 160, 32} {
		if got := takeAll(pool.Of(string(rune('a' + i)))); got != want {
			t.Errorf("account %d got %d, want %d", i, got, want)
		}
	}
	if got := takeAll((&share.Pool{Limit: 1000}).Of("")); got != 1000 {
		t.Errorf("without accounts there are %d", got)
	}
}

func TestPoolKeepsItsLimitAndLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pool, held, total := share.Pool{Limit: 100}, map[string]int64{}, int64(0)
		for range 50 {
			account, n := rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "account"), rapid.Int64Range(-40, 40).Draw(t, "n")
			if n < 0 {
				n = -min(-n, held[account])
				pool.Of(account).Return(-n)
			} else if !pool.Of(account).Take(n) {
				continue
			}
			held[account] += n
			if total += n; total > pool.Limit {
				t.Fatalf("%d are taken", total)
			}
		}
		if left := takeAll(pool.Of("")); left != pool.Limit-total {
			t.Fatalf("%d are left after %d", left, total)
		}
	})
}
