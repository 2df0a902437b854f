package auth_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/auth"
)

var (
	allowing  = auth.Rule{Actions: auth.All, Kinds: auth.Topics, Pattern: "a"}
	denying   = auth.Rule{Deny: true, Actions: auth.All, Kinds: auth.Topics, Pattern: "b"}
	firstDay  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	anyRanges = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
)

// changed returns the version after a change that is made some time into the first day.
func changed(old auth.Account, after time.Duration, change func(*auth.Account)) auth.Account {
	next := old.Clone()
	change(&next)
	next.Succeed(&old, firstDay.Add(after))
	return next
}

func create(a *auth.Account) {
	*a = account("shop", auth.RoleMain, "shop", allowing)
	a.Keys, a.Unsigned = append(a.Keys, auth.Key{ID: "second"}, auth.Key{ID: "third"}, auth.Key{ID: "fourth"}), anyRanges
}

func remove(a *auth.Account) { *a = a.Tombstone() }

// Each is about another part, and does nothing if it is repeated.
var independentChanges = []func(*auth.Account){
	func(a *auth.Account) { a.Disabled = true },
	func(a *auth.Account) { a.Namespace = "other" },
	func(a *auth.Account) { a.Rate.Messages = 5 },
	func(a *auth.Account) { a.Unsigned = nil },
	func(a *auth.Account) { a.Rules = auth.RulesWithout(a.Rules, []auth.Rule{allowing}) },
	func(a *auth.Account) { a.Rules = auth.RulesWithout(append(a.Rules, denying), nil) },
	func(a *auth.Account) {
		a.Keys = slices.DeleteFunc(a.Keys, func(k auth.Key) bool { return k.ID == "shop" })
	},
	func(a *auth.Account) { a.Key("second").Disabled = true },
	func(a *auth.Account) { a.Key("third").Expires = firstDay },
	func(a *auth.Account) { a.Key("fourth").Secret = "another" },
	func(a *auth.Account) { a.Keys = (&auth.Account{Keys: []auth.Key{{ID: "fifth"}}}).Over(a).Keys },
	remove,
}

func TestMergeLosesNoChangeThatAnyGroupHas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := changed(auth.Account{}, 0, create)
		groups := []auth.Account{want, want, want}
		for i, change := range rapid.SliceOfN(rapid.SampledFrom(independentChanges), 1, 8).Draw(t, "changes") {
			if want.Deleted {
				break
			}
			want = changed(want, 0, change)
			reached := rapid.IntRange(1, 7).Draw(t, "reached")
			for g := range groups {
				if reached&(1<<g) != 0 {
					groups[g] = changed(groups[g], time.Duration(20*g+i+1)*time.Second, change)
				}
			}
		}
		merged := auth.Merge(new(auth.Merge(&groups[0], &groups[1])), &groups[2])
		for _, own := range groups {
			if lost := auth.Differences(new(auth.Merge(&merged, &own)), &want); len(lost) > 0 || merged.Deleted != want.Deleted {
				t.Fatalf("it lacks %q, and is deleted: %v", lost, merged.Deleted)
			}
		}
	})
}

func TestWhatWasTakenAwayReturnsOnlyIfGivenClearlyLater(t *testing.T) {
	first := changed(auth.Account{}, 0, create)
	for name, takeAway := range map[string]func(*auth.Account){
		"account": remove, "keys": func(a *auth.Account) { a.Keys = nil }, "rules": func(a *auth.Account) { a.Rules = []auth.Rule{denying} },
	} {
		without := changed(first, time.Hour, takeAway)
		for later, want := range map[time.Duration]*auth.Account{time.Second: &without, time.Hour: &first} {
			again := changed(without, time.Hour+later, create)
			if merged := auth.Merge(&again, &without); len(auth.Differences(&merged, want)) > 0 {
				t.Errorf("%s, %v later: %q", name, later, auth.Differences(&merged, want))
			}
		}
	}
}

func TestNewAccountOfAnOldNameGetsNoKeyOfTheOldOne(t *testing.T) {
	first := changed(auth.Account{}, 0, create)
	second := changed(changed(first, time.Hour, remove), time.Hour, func(a *auth.Account) { *a = auth.Account{Name: "shop", Role: auth.RoleMain} })
	stale := changed(first, 2*time.Hour, func(a *auth.Account) { a.Keys = append(a.Keys, auth.NewKey()) })
	if merged := auth.Merge(&stale, &second); len(auth.Differences(&merged, &second)) > 0 {
		t.Errorf("it differs: %q", auth.Differences(&merged, &second))
	}
}

func TestStampsStayBounded(t *testing.T) {
	a := auth.Account{}
	for range 600 {
		a = changed(a, 0, func(a *auth.Account) {
			*a = auth.Account{Name: "a:b", Role: auth.RoleSub, Keys: []auth.Key{auth.NewKey()}}
		})
	}
	if len(a.Stamps) > 400 {
		t.Errorf("it has %d", len(a.Stamps))
	}
}
