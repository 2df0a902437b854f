package auth

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Differences names what differs between two versions of an account, and shows no secret.
func Differences(old, next *Account) (changes []string) {
	note := func(differs bool, format string, args ...any) {
		if differs {
			changes = append(changes, fmt.Sprintf(format, args...))
		}
	}
	if next.Deleted {
		note(!old.Deleted, "deleted")
		return changes
	}
	note(old.Role != next.Role || old.Deleted, "role %s", next.Role)
	note(old.Namespace != next.Namespace, "namespace %q", next.Namespace)
	note(old.Disabled != next.Disabled, "%s", switchWord(next.Disabled))
	note(old.Rate != next.Rate, "rate of %d messages and %d bytes", next.Rate.Messages, next.Rate.Bytes)
	note(!slices.Equal(old.Unsigned, next.Unsigned), "unsigned from %v", next.Unsigned)
	for _, k := range next.Keys {
		was := old.Key(k.ID)
		if note(was == nil, "key %s added", k.ID); was == nil {
			was = &Key{Secret: k.Secret}
		}
		note(was.Secret != k.Secret, "key %s has another secret", k.ID)
		note(was.Disabled != k.Disabled, "key %s %s", k.ID, switchWord(k.Disabled))
		note(!was.Expires.Equal(k.Expires), "key %s expires %v", k.ID, k.Expires)
	}
	for _, k := range old.Keys {
		note(next.Key(k.ID) == nil, "key %s deleted", k.ID)
	}
	for _, r := range RulesWithout(next.Rules, old.Rules) {
		note(true, "+ %s", r)
	}
	for _, r := range RulesWithout(old.Rules, next.Rules) {
		note(true, "- %s", r)
	}
	return changes
}

func switchWord(disabled bool) string {
	if disabled {
		return "disabled"
	}
	return "enabled"
}

// RulesWithout returns each of the rules once, unless it is among the others.
func RulesWithout(rules, others []Rule) (rest []Rule) {
	seen := make(map[string]bool, len(others))
	for _, r := range others {
		seen[r.String()] = true
	}
	for _, r := range rules {
		if text := r.String(); !seen[text] {
			rest, seen[text] = append(rest, r), true
		}
	}
	return rest
}

// CompareVersions orders two versions of an account. The one that has seen more changes is the later.
func CompareVersions(a, b *Account) int {
	return cmp.Or(cmp.Compare(a.Revision, b.Revision), a.Changed.Compare(b.Changed))
}

// Over returns the account with those keys of an older one that it does not name. That may be nil.
func (a *Account) Over(old *Account) Account {
	next := a.Clone()
	if old != nil {
		next.Keys = append(slices.DeleteFunc(slices.Clone(old.Keys), func(k Key) bool { return a.Key(k.ID) != nil }), a.Keys...)
	}
	return next
}

// FileVersion is the version of File.
const FileVersion = 1

// File is a list of accounts with their secrets, as JSON.
type File struct {
	Version  int       `json:"version"`
	Accounts []Account `json:"accounts"`
}

// ParseFile reads a File's accounts.
func ParseFile(content []byte) ([]Account, error) {
	var file File
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&file)
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok { // Its text may quote a secret.
		return nil, fmt.Errorf("it is not JSON at byte %d", bad.Offset)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not a list of accounts: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if file.Version != FileVersion {
		return nil, fmt.Errorf("it has version %d, and this release reads version %d", file.Version, FileVersion)
	}
	named := map[string]bool{}
	for _, a := range file.Accounts {
		if err := a.Validate(); err != nil {
			return nil, fmt.Errorf("account %.140q: %w", a.Name, err)
		}
		if named[a.Name] {
			return nil, fmt.Errorf("account %s is there twice", a.Name)
		}
		named[a.Name] = true
	}
	return file.Accounts, nil
}
