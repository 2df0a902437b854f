// Package journey gathers one broker's facts about a message, from the log and the
// history, as far as the caller may see them. Package trace makes a story of them.
package journey

import (
	"github.com/apogeemq/apogee/internal/access"
	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/history"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// Finder answers lookups. It is safe for concurrent use.
type Finder struct {
	Name    string // Of the broker's group.
	Store   *store.Store
	Guard   *access.Guard
	History *history.Writer
	Groups  Groups
	Clock   env.Clock
}

// Groups is what the broker knows of consumer groups now.
type Groups interface {
	Readers(topic string) ([]string, error)
	// Presence returns the part of a group's standing that is the same for all messages.
	Presence(group string) trace.Standing
	Bookmark(group, topic string, topicID uint32, queue int32) (Bookmark, error)
}

// Bookmark is where a group reads in a queue.
type Bookmark struct {
	// Offset is the committed one, or else where the group would start. First is the queue's oldest.
	Offset, First int64
	Committed     bool
	// Since is the store time of the first messages that were new to the group.
	// SkipsOlder says that it has asked for no others.
	Since      int64
	SkipsOlder bool
	// Untold is as in trace.Standing.
	Untold bool
}
