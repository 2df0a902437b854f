// Package auth knows who may do what: accounts, their keys and rules, and the
// judgement of a caller's needs. It keeps nothing on disk and knows no protocol.
package auth

import (
	"errors"
	"fmt"
	"strings"
)

// The kinds of refusal.
var (
	ErrUnauthenticated = errors.New("not authenticated")
	ErrDenied          = errors.New("permission denied")
	ErrThrottled       = errors.New("rate exceeded")
)

// Action is a set of rights. A rule gives or takes all of them, and a need is met by any one.
type Action uint8

// The rights.
const (
	// Publish is sending, recalling and ending transactions.
	Publish Action = 1 << iota
	// Subscribe is all that shows a message, and being a member of a group.
	Subscribe
	Create
	// Administer is changing and deleting. It shows no bodies.
	Administer
	// Monitor shows names and figures, as each of the others does too.
	Monitor
	// FirstUse is the part of Create by which a first send or consumer makes a name, with default settings.
	FirstUse
	// DeadLetters is the part of Subscribe on a group that shows its dead letters.
	DeadLetters

	All = Publish | Subscribe | Create | Administer | Monitor
	// See is the need for a name, a route or a figure, which any right meets.
	See = All
)

var actionNames = []string{"publish", "subscribe", "create", "administer", "monitor", "first-use", "dead-letters"}

// withParts adds the rights that are parts of others.
func (a Action) withParts() Action {
	if a&Create != 0 {
		a |= FirstUse
	}
	if a&Subscribe != 0 {
		a |= DeadLetters
	}
	return a
}

func (a Action) String() string {
	if a == All {
		return "all"
	}
	var names []string
	for i, name := range actionNames {
		if a&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// Kind is a kind of resource.
type Kind uint8

// The kinds. A rule is about topics, groups or both.
const (
	Topics Kind = 1 << iota
	Groups
	cluster
	anything
)

// Resource is what a right is about.
type Resource struct {
	Kind Kind
	Name string
}

// Need is one thing that a request must be allowed. Its zero value is never met.
type Need struct {
	Action Action
	Resource
	// Messages and Bytes count against the account's rate.
	Messages, Bytes int
}

// The needs that name nothing.
var (
	// AnyAccount is met by whoever is admitted at all.
	AnyAccount = Need{Action: See, Resource: Resource{Kind: anything}}
	// MonitorCluster is for figures that cover all accounts. Operators and monitors meet it.
	MonitorCluster = Need{Action: Monitor, Resource: Resource{Kind: cluster}}
	// OperateCluster is met by operators alone.
	OperateCluster = Need{Action: Administer, Resource: Resource{Kind: cluster}}
)

// OnTopic returns the need for an action on a topic.
func OnTopic(action Action, name string) Need {
	return Need{Action: action, Resource: Resource{Topics, name}}
}

// OnGroup returns the need for an action on a consumer group.
func OnGroup(action Action, name string) Need {
	return Need{Action: action, Resource: Resource{Groups, name}}
}

// Sending is the need to publish, with what the send counts against the account's rate.
func Sending(topic string, messages, bytes int) Need {
	return Need{Publish, Resource{Topics, topic}, messages, bytes}
}

// String copies the name, so that a caller's needs can stay on its stack.
func (n Need) String() string {
	verb, name := strings.ReplaceAll(n.Action.String(), ",", " or "), strings.Clone(n.Name)
	switch n.Action {
	case See:
		verb = "see"
	case Publish, Subscribe:
		verb += " to"
	case DeadLetters:
		verb = "read the dead letters of"
	}
	switch n.Kind {
	case Topics:
		return fmt.Sprintf("%s topic %.255q", verb, name)
	case Groups:
		return fmt.Sprintf("%s group %.255q", verb, name)
	case cluster:
		return verb + " the cluster"
	}
	return "make this request"
}
