package broker

import (
	"errors"
	"testing"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/store"
)

func TestOneAccountCannotTakeAllUnacknowledged(t *testing.T) {
	usual := openStock
	t.Cleanup(func() { openStock = usual })
	openStock.limit = 50_000
	b := newAccessBroker(t)
	apply := applier(t, b)
	if err := apply(b.PutTopic(defaultTopic("orders"))); err != nil {
		t.Fatal(err)
	}
	// gets takes 1,000 between ticks, until it is refused.
	gets := func(group string, want int, wantLimit string) {
		t.Helper()
		open, limit := 0, ""
		for limit == "" {
			_, err := b.changePops(func(d *store.Draft) error {
				f, err := b.openFeed(d, group, d.Topic("orders"))
				if err != nil {
					return err
				}
				for open, limit = f.Open(), b.openLimit(f); limit == "" && f.Open() < open+1000; {
					f.Take(0, int64(f.Open()), pop.Terms{})
				}
				return nil
			})
			if err := errors.Join(err, b.tickPops()); err != nil {
				t.Fatal(err)
			}
		}
		if open != want || limit != wantLimit {
			t.Fatalf("%s met %s at %d, want %s at %d", group, limit, open, wantLimit, want)
		}
	}
	for _, name := range []string{"shop", "rival"} {
		b.store.Accounts().Put(auth.Account{Name: name, Role: auth.RoleMain, Namespace: name})
	}
	gets("shop%a", 40_000, "account-unacknowledged")
	gets("shop%b", 2000, "account-unacknowledged")
	gets("rival%a", 7000, "account-unacknowledged")
	gets("outside", 2000, "unacknowledged")
}
