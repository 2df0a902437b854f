package pop

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/filter"
)

func TestOneAccountCannotTakeAllMembers(t *testing.T) {
	var all Members
	now, long := time.Now(), filter.Expression{Text: strings.Repeat("a", 1<<16)}
	own, nobody := func(group string) string { return group }, func(string) string { return "" }
	fills := func(group string, sharer Sharer, percent int) {
		t.Helper()
		load := 0
		for all.Receives(now, group, sharer, Member{ClientID: fmt.Sprint(load)}, "orders", long) != nil {
			load += 1 + long.Weight()
		}
		if got := (load*100 + MaxMemberLoad/2) / MaxMemberLoad; got != percent {
			t.Fatalf("%s got %d%%, want %d%%", group, got, percent)
		}
	}
	fills("shop", own, 80)
	fills("rival", own, 16)
	// Past its share by now, it may still renew a member and give room back, and no more.
	for _, c := range []struct {
		topics map[string]filter.Expression
		fits   bool
	}{{map[string]filter.Expression{"orders": long}, true}, {map[string]filter.Expression{}, true}, {map[string]filter.Expression{"orders": long}, false}} {
		if fits := all.Join(now, "shop", own, Member{ClientID: "0", Subscriptions: c.topics}) != nil; fits != c.fits {
			t.Fatalf("%d subscriptions fit: %v", len(c.topics), fits)
		}
	}
	all.Expire(now.Add(memberTimeout))
	fills("anyone", nobody, 100)
}
