package group

import (
	"slices"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
)

// audience is the subscribers of one topic, where they do not all subscribe alike.
// It never changes. A nil audience has only the member who asks.
type audience struct {
	// kinds are the subscriptions of one member of each kind.
	kinds                          []map[string]Subscription
	shared, filtersDiffer, inOrder bool
}

func (g *state) findAudiences() {
	g.audiences = nil
	var kinds []seat
	seen := map[uint64]bool{}
	for _, s := range g.subscribers() {
		if prints := s.speaker.prints.filters; s.speaker.divides() && !seen[prints] {
			seen[prints], kinds = true, append(kinds, s)
		}
	}
	if len(kinds) < 2 {
		return
	}
	g.audiences = map[string]*audience{}
	firsts := map[string]seat{}
	for _, s := range kinds {
		for topic, subscription := range s.speaker.Subscriptions {
			first, found := firsts[topic]
			if !found {
				firsts[topic] = s
				continue
			}
			a := g.audiences[topic]
			if a == nil {
				a = &audience{kinds: []map[string]Subscription{first.speaker.Subscriptions}, inOrder: g.inOrder}
				g.audiences[topic] = a
			}
			a.kinds = append(a.kinds, s.speaker.Subscriptions)
			a.filtersDiffer = a.filtersDiffer || subscription.Expression != first.speaker.Subscriptions[topic].Expression
			// Retries have no order to keep.
			a.shared = a.shared || s.cohort != first.cohort && (!g.inOrder || topic == naming.RetryTopic(g.name))
		}
	}
}

// isShared reports whether several members read each queue at once.
func (a *audience) isShared() bool { return a != nil && a.shared }

// Filter selects what has to be judged, for the actions FeedInOrder and Deal.
func (v *Verdict) Filter(topic string) filter.Filter {
	if v.readAll {
		return nil
	}
	var filters []filter.Filter
	for _, kind := range append(v.audience.others(), v.own) {
		if s := kind[topic]; s.Invalid == nil {
			filters = append(filters, s.Filter)
		}
	}
	return filter.Any(filters)
}

func (a *audience) others() []map[string]Subscription {
	if a == nil {
		return nil
	}
	return slices.Clip(a.kinds)
}

// IsForMember reports whether the pull is from a member with subscriptions of its own to judge by.
func (v *Verdict) IsForMember() bool { return v.own != nil }

// Interest is who wants a message.
type Interest int

// The interests.
const (
	// Own is a message that the member who pulls wants, and perhaps others too.
	Own Interest = iota
	// Others is one that only other members want.
	Others
	// Nobody is one that no member wants.
	Nobody
	// Absent is one that is owed to a member of a kind that is not online.
	Absent
)

// Judge says who wants a message of a topic that a member of a group pulls.
func (v *Verdict) Judge(group, topic string, p message.Properties) Interest {
	a, own, others, isRetry := v.audience, v.own, v.audience.others(), IsRetryTopic(group, topic)
	if isRetry {
		// A member that subscribes to nothing else is there to look at the retries.
		if topic = string(p.Get(PropertyRetryTopic)); topic == "" || len(own) == 1 {
			return Own
		}
	}
	subscribes := func(kind map[string]Subscription) bool {
		_, found := kind[topic]
		return found
	}
	wants := func(kind map[string]Subscription) bool {
		s, found := kind[topic]
		return found && s.Invalid == nil && (s.Filter == nil || s.Filter.Match(p))
	}
	// In an ordered group, one member of each cohort reads the retries, whatever its filter.
	if !isRetry || a == nil || !a.inOrder {
		switch {
		case wants(own):
			return Own
		case slices.ContainsFunc(others, wants):
			return Others
		case !isRetry:
			return Nobody
		case p.Get(PropertyDiverted) != nil:
			return Absent
		}
	}
	switch {
	case subscribes(own):
		return Own
	case slices.ContainsFunc(others, subscribes):
		return Others
	}
	return Absent
}
