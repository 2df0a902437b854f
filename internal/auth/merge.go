package auth

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"
)

// Stamps has when each part of an account last changed on a broker group, in Unix milliseconds.
// Those of keys, rules and ranges outlast them, which tells a removal from a missed addition.
type Stamps map[string]int64

const (
	createdPart, deletedPart, rolePart, ratePart = "created", "deleted", "role", "rate"
	// clockDoubt is by how many milliseconds broker groups' clocks may differ.
	clockDoubt = 60_000
)

func partNamed(kind, text string) string {
	sum := sha256.Sum256([]byte(kind + " " + text))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

func keyPart(k Key) string               { return partNamed("key", k.ID) }
func rulePart(r Rule) string             { return partNamed("rule", r.String()) }
func rangePart(from netip.Prefix) string { return partNamed("range", from.String()) }

// parts returns the value of each part that the account has.
func (a *Account) parts() map[string]string {
	if a.Deleted {
		return map[string]string{deletedPart: ""}
	}
	parts := map[string]string{createdPart: "", rolePart: fmt.Sprint(a.Role, " ", a.Namespace), ratePart: fmt.Sprint(a.Rate)}
	for _, k := range a.Keys {
		parts[keyPart(k)] = string(k.Secret)
	}
	for _, r := range a.Rules {
		parts[rulePart(r)] = ""
	}
	for _, from := range a.Unsigned {
		parts[rangePart(from)] = ""
	}
	return parts
}

// Succeed makes the account the version after old, which has no name if there was none.
func (a *Account) Succeed(old *Account, now time.Time) {
	a.Revision, a.Changed, a.Stamps = old.Revision+1, now.UTC(), Stamps{}
	maps.Copy(a.Stamps, old.Stamps)
	var before map[string]string
	if old.Name != "" {
		before = old.parts()
	}
	after := a.parts()
	stamp := func(part string) { a.Stamps[part] = max(now.UnixMilli(), a.Stamps[part]+1) }
	for part, value := range after {
		if was, had := before[part]; !had || was != value {
			stamp(part)
		}
	}
	for part := range before {
		if _, has := after[part]; !has && part != createdPart && part != deletedPart {
			stamp(part)
		}
	}
	// There is room to remember the removal of all that an account can have.
	gone := slices.DeleteFunc(slices.Collect(maps.Keys(a.Stamps)), func(part string) bool {
		_, has := after[part]
		return has || part == deletedPart
	})
	slices.SortFunc(gone, func(x, y string) int { return cmp.Compare(a.Stamps[y], a.Stamps[x]) })
	for i, part := range gone {
		if i >= a.mostRules()+maxKeys+maxRanges+2 || now.Sub(time.UnixMilli(a.Stamps[part])) > RemembersDeleted {
			delete(a.Stamps, part)
		}
	}
}

// Merge joins the versions that two broker groups have of an account, part by part. The later
// change of a part wins, but one that gives access must be later beyond doubt. What either
// has disabled stays so, since a repeated disabling leaves no stamp.
func Merge(a, b *Account) Account {
	if CompareVersions(a, b) < 0 {
		a, b = b, a
	}
	var merged Account
	switch {
	case a.Deleted && (b.Deleted || b.predates(a)), b.Deleted && !a.predates(b):
		merged = a.Clone()
	case a.Deleted, b.Deleted:
		merged = b.Clone()
	default:
		merged = mergeLiving(a, b)
	}
	merged.Revision, merged.Changed = a.Revision, slices.MaxFunc([]time.Time{a.Changed, b.Changed}, time.Time.Compare)
	merged.Stamps = Stamps{}
	for _, stamps := range []Stamps{a.Stamps, b.Stamps} {
		for part, at := range stamps {
			merged.Stamps[part] = max(merged.Stamps[part], at)
		}
	}
	return merged
}

// predates reports whether the account may be the one that the other's group has deleted.
func (a *Account) predates(other *Account) bool {
	deleted := other.Stamps[deletedPart]
	return a.Stamps[createdPart] <= deleted+clockDoubt && (other.Deleted || a.Stamps[deletedPart] < deleted-clockDoubt)
}

func mergeLiving(a, b *Account) Account {
	later := func(part string) *Account {
		if b.Stamps[part] > a.Stamps[part] {
			return b
		}
		return a
	}
	merged := Account{Name: a.Name, Role: later(rolePart).Role, Namespace: later(rolePart).Namespace, Rate: later(ratePart).Rate, Disabled: a.Disabled || b.Disabled}
	merged.Rules = mergeLists(a, b, a.Rules, b.Rules, rulePart, func(r Rule) bool { return r.Deny })
	merged.Unsigned = mergeLists(a, b, a.Unsigned, b.Unsigned, rangePart, func(netip.Prefix) bool { return false })
	merged.Keys = mergeLists(a, b, a.Keys, b.Keys, keyPart, func(Key) bool { return false })
	for i, k := range merged.Keys {
		if x, y := a.Key(k.ID), b.Key(k.ID); x != nil && y != nil {
			k.Secret, k.Disabled = later(keyPart(k)).Key(k.ID).Secret, x.Disabled || y.Disabled
			if x.Expires.IsZero() || !y.Expires.IsZero() && y.Expires.Before(x.Expires) {
				k.Expires = y.Expires
			}
			merged.Keys[i] = k
		}
	}
	return merged
}

// mergeLists returns a's and then b's items, without those whose removal by the other counts.
func mergeLists[T any](a, b *Account, ofA, ofB []T, partOf func(T) string, denies func(T) bool) (merged []T) {
	outlastsRemoval := func(item T, holder, other *Account) bool {
		ahead := holder.Stamps[partOf(item)] - other.Stamps[partOf(item)]
		if denies(item) {
			return ahead >= -clockDoubt
		}
		return ahead > clockDoubt && !holder.predates(other)
	}
	inA, inB := a.parts(), b.parts()
	for _, item := range ofA {
		if _, shared := inB[partOf(item)]; shared || outlastsRemoval(item, a, b) {
			merged = append(merged, item)
		}
	}
	for _, item := range ofB {
		if _, shared := inA[partOf(item)]; !shared && outlastsRemoval(item, b, a) {
			merged = append(merged, item)
		}
	}
	return merged
}
