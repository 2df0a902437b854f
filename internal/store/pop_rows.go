package store

import (
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/state"
)

// The tables about per-message consumption. They share a letter, and a tag after it tells them apart.
const (
	Feeds    Table[Feed]                = 'm' // See FeedsOf.
	Wants    Table[[]filter.Expression] = 'm' // See WantsOf.
	PopModes Table[bool]                = 'm' // See PopModesOf.
)

// Feed says that a group has received from a topic message by message.
type Feed struct {
	Group string `json:"group"`
	Topic uint32 `json:"topic"`
}

// AllFeeds starts the key of each Feed.
func AllFeeds() state.Key { return append(Feeds.Key(), 'f') }

// FeedsOf starts the keys of a group's feeds. The topic's id follows.
func FeedsOf(group string) state.Key { return AllFeeds().Text(group) }

// WantsOf starts the keys of the filters that a group's consumers have. The topic's name follows.
func WantsOf(group string) state.Key { return append(Wants.Key(), 'w').Text(group) }

// PopModesOf starts the keys of the topics in which a group's classic consumers
// receive message by message. The topic's name follows.
func PopModesOf(group string) state.Key { return append(PopModes.Key(), 'p').Text(group) }

// LeasesOf starts the keys of the rows that package pop keeps for a group. The topic's id follows.
func LeasesOf(group string) state.Key { return state.NewKey('r').Text(group) }
