package filter

import (
	"slices"

	"github.com/apogeemq/apogee/internal/message"
)

type anyOf []Filter

// Any returns the filter that selects what any of the given ones does.
func Any(filters []Filter) Filter {
	if slices.ContainsFunc(filters, func(f Filter) bool { return f == nil }) {
		return nil
	}
	return anyOf(filters)
}

func (a anyOf) MayMatch(tagHash uint32) bool {
	return slices.ContainsFunc(a, func(f Filter) bool { return f.MayMatch(tagHash) })
}

func (a anyOf) Match(p message.Properties) bool {
	return slices.ContainsFunc(a, func(f Filter) bool { return f.Match(p) })
}
