package importer_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
)

// This file is a model of how RocketMQ 4.9 decides a request.

type modelAccount struct {
	key, whiteList, topicDefault, groupDefault string
	admin                                      bool
	topics, groups                             []string
}

type model struct {
	createsTopics, createsGroups bool
	whiteList                    []string
	accounts                     []modelAccount
}

// request is made with a key and its secret, with a wrong secret, or with no key.
type request struct {
	key         string
	knowsSecret bool
	from        netip.Addr
	need        auth.Need
}

func (m *model) allows(r request) bool {
	if slices.ContainsFunc(m.whiteList, func(pattern string) bool { return matches(pattern, r.from) }) {
		return true
	}
	i := slices.IndexFunc(m.accounts, func(a modelAccount) bool { return a.key == r.key })
	if i < 0 {
		return false
	}
	a := &m.accounts[i]
	if matches(a.whiteList, r.from) {
		return true
	}
	if !r.knowsSecret {
		return false
	}
	name, isGroup := r.need.Name, r.need.Kind == auth.Groups
	if isGroup {
		name = "%RETRY%" + name
	}
	isRetry := strings.HasPrefix(name, "%RETRY%")
	switch r.need.Action {
	case auth.Administer, auth.Create:
		return a.admin
	case auth.FirstUse:
		return a.admin || isRetry && m.createsGroups && a.has(name, "SUB") || !isRetry && m.createsTopics && a.has(name, "PUB")
	case auth.Publish:
		if isRetry {
			return a.has(name, "SUB")
		}
		return name == "RMQ_SYS_TRACE_TOPIC" || a.has(name, "PUB")
	default:
		return a.has(name, "SUB")
	}
}

func (a *modelAccount) has(resource, wanted string) bool {
	if a.admin && len(a.topics)+len(a.groups) == 0 {
		return true
	}
	owned := a.topicDefault
	if strings.HasPrefix(resource, "%RETRY%") {
		owned = a.groupDefault
	}
	for i, entry := range slices.Concat(a.groups, a.topics) {
		name, permission, _ := strings.Cut(entry, "=")
		if name = strings.TrimSpace(name); i < len(a.groups) {
			name = "%RETRY%" + name
		}
		if name == resource {
			owned = permission
		}
	}
	return slices.Contains([]string{wanted, "PUB|SUB", "SUB|PUB"}, strings.TrimSpace(owned))
}

// matches works on text, as RocketMQ does. It is false for a pattern on which RocketMQ fails.
func matches(pattern string, address netip.Addr) bool {
	if pattern == "*" || pattern == "*.*.*.*" || pattern == "*:*:*:*:*:*:*:*" {
		return true
	}
	text := address.String()
	if address.Is6() {
		text = strings.ToUpper(address.StringExpanded())
	}
	isAddress := func(item string) bool { return item == text || address.Is6() && expand(item, 8) == text }
	switch head, set, _ := strings.Cut(pattern, "{"); {
	case strings.HasSuffix(pattern, "}"):
		return slices.ContainsFunc(strings.Split(strings.TrimSuffix(set, "}"), ","), func(last string) bool { return isAddress(head + last) })
	case strings.Contains(pattern, ",") || !strings.ContainsAny(pattern, "*-"):
		return slices.ContainsFunc(strings.Split(pattern, ","), isAddress)
	case strings.Contains(pattern, ":"):
		return address.Is6() && matchesRange6(pattern, text)
	}
	parts, own := strings.Split(pattern, "."), strings.Split(text, ".")
	i := slices.IndexFunc(parts, func(part string) bool { return strings.ContainsAny(part, "*-") })
	return address.Is4() && len(parts) == 4 && i > 0 && slices.Equal(parts[:i], own[:i]) && inRange(parts[i], own[i], 10)
}

func matchesRange6(pattern, text string) bool {
	parts := strings.FieldsFunc(pattern, func(r rune) bool { return r == ':' })
	i := slices.IndexFunc(parts, func(part string) bool { return strings.ContainsAny(part, "*-") })
	head, fixed := pattern[:strings.LastIndex(pattern, ":")], 7
	if strings.Contains(pattern, "*") && strings.Contains(pattern, "-") {
		head, fixed = head[:max(strings.LastIndex(head, ":"), 0)], 6
	}
	head = expand(head, fixed)
	at := strings.Count(head, ":") + 1
	return i > 0 && at < 8 && strings.HasPrefix(text, head) && inRange(parts[i], strings.Split(text, ":")[at], 16)
}

func expand(text string, count int) string {
	text = strings.ReplaceAll(strings.ToUpper(text), "::", strings.Repeat(":", max(count-strings.Count(text, ":")+1, 2)))
	parts := strings.Split(text, ":")
	for i, part := range parts {
		parts[i] = fmt.Sprintf("%04s", part)
	}
	return strings.Join(parts, ":")
}

func inRange(part, value string, base int) bool {
	from, to, _ := strings.Cut(part, "-")
	first, firstErr := strconv.ParseInt(from, base, 32)
	last, lastErr := strconv.ParseInt(to, base, 32)
	n, _ := strconv.ParseInt(value, base, 32)
	return part == "*" || firstErr == nil && lastErr == nil && last > 0 && first <= n && n <= last
}
