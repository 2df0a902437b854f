package broker

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/log"
)

// applier makes the broker lead, and returns what applies its changes in place of a replica.
func applier(t *testing.T, b *Broker) func(*Commit, error) error {
	b.store.Lead()
	next := uint64(log.FirstIndex)
	return func(_ *Commit, refusal error) error {
		t.Helper()
		if data := b.store.Proposal(0, true); data != nil {
			entries := []log.Entry{{Index: next, Term: 1, Data: data}}
			next++
			if err := errors.Join(b.store.Log().Write(entries), b.store.Apply(entries[0])); err != nil {
				t.Fatal(err)
			}
		}
		return refusal
	}
}

func TestOneAccountCannotTakeAllTopicsOrGroups(t *testing.T) {
	for _, kind := range []struct {
		stock          *stock
		create, delete func(b *Broker, name string) (*Commit, error)
	}{
		{&topicStock, func(b *Broker, name string) (*Commit, error) { return b.PutTopic(defaultTopic(name)) }, (*Broker).DeleteTopic},
		{
			&groupStock, func(b *Broker, name string) (*Commit, error) { return b.PutGroup(DefaultGroup(name)) },
			func(b *Broker, name string) (*Commit, error) { return b.DeleteGroup(name, true) },
		},
	} {
		usual := *kind.stock
		t.Cleanup(func() { *kind.stock = usual })
		kind.stock.limit = 50
		synctest.Test(t, func(t *testing.T) {
			b := newAccessBroker(t)
			apply := applier(t, b)
			gets := func(prefix string, want int, refusal string) {
				t.Helper()
				for made := 0; ; made++ {
					err := apply(kind.create(b, fmt.Sprint(prefix, made)))
					if err == nil && made < want {
						continue
					}
					if made != want || !errors.Is(err, ErrLimit) || !strings.Contains(err.Error(), refusal) {
						t.Fatalf("after %d %s named %s: got %v, want %q after %d", made, usual.name, prefix, err, refusal, want)
					}
					return
				}
			}
			for _, name := range []string{"shop", "rival", "third"} {
				b.store.Accounts().Put(auth.Account{Name: name, Role: auth.RoleMain, Namespace: name})
			}
			gets("shop%a", 40, "has its share")
			gets("rival%a", 8, "has its share")
			// What exists can still be changed.
			if err := apply(kind.create(b, "shop%a0")); err != nil {
				t.Fatal(err)
			}
			gets("third%a", 1, "has its share")
			gets("outside", 1, "50 "+usual.name+" at most")

			for i := range 20 {
				if err := apply(kind.delete(b, fmt.Sprint("shop%a", i))); err != nil {
					t.Fatal(err)
				}
			}
			time.Sleep(recountAfter)
			gets("shop%b", 12, "has its share")
		})
	}
}
