package pop

import (
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/message"
)

const (
	// MaxWants bounds the different filters that a group has on one topic at a time.
	MaxWants = 16
	// wantLife lets a consumer restart without the others passing over its messages.
	wantLife = 2 * time.Minute
)

// AudienceOf returns the audience that a text stands for.
func AudienceOf(name []byte) Audience { return Audience(xxh3.Hash(name)) | 1 }

// Want is a filter that some of a group's consumers have on a topic.
type Want struct {
	Expression filter.Expression
	Filter     filter.Filter
	Audience   Audience
	stated     int64
}

// NewWant compiles an expression.
func NewWant(e filter.Expression) (Want, error) {
	compiled, err := filter.Compile(e)
	if err != nil {
		return Want{}, err
	}
	e = e.Canonical()
	return Want{Expression: e, Filter: compiled, Audience: AudienceOf([]byte(string(e.Language) + e.Text))}, nil
}

// Selects reports whether it wants a message.
func (w *Want) Selects(p message.Properties) bool { return w.Filter == nil || w.Filter.Match(p) }

func (w *Want) isStale(now int64) bool { return now-w.stated >= wantLife.Milliseconds() }

// Wants are all that have lately been stated. A message is passed over only if none
// selects it, so a group loses nothing while its consumers change their filter one by one.
type Wants []Want

// State returns the wants with one that is stated now, and reports whether the set
// has changed. It has no room for a new one if it is full.
func (all Wants) State(now int64, w Want) (_ Wants, changed, room bool) {
	before := len(all)
	all = slices.DeleteFunc(all, func(old Want) bool {
		return old.Expression != w.Expression && old.isStale(now)
	})
	if at := slices.IndexFunc(all, func(old Want) bool { return old.Expression == w.Expression }); at >= 0 {
		all[at].stated = now
		return all, len(all) != before, true
	}
	if w.stated = now; len(all) == MaxWants {
		return all, false, false
	}
	return append(all, w), true, true
}

// AreStale reports whether none has lately been stated.
func (all Wants) AreStale(now int64) bool {
	return !slices.ContainsFunc(all, func(w Want) bool { return !w.isStale(now) })
}

// Expressions returns what has to be stored of them.
func (all Wants) Expressions() (expressions []filter.Expression) {
	for _, w := range all {
		expressions = append(expressions, w.Expression)
	}
	return expressions
}

// Filter returns the filter that selects what any of them does.
func (all Wants) Filter() filter.Filter {
	filters := make([]filter.Filter, len(all))
	for i, w := range all {
		filters[i] = w.Filter
	}
	return filter.Any(filters)
}

// Includes reports whether one of them has an audience.
func (all Wants) Includes(a Audience) bool {
	return slices.ContainsFunc(all, func(w Want) bool { return w.Audience == a })
}

// For returns the audience of one that selects a message.
func (all Wants) For(p message.Properties) (a Audience, wanted bool) {
	for _, w := range all {
		if w.Selects(p) {
			return w.Audience, true
		}
	}
	return Anyone, false
}
