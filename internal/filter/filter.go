// Package filter decides which messages a subscription wants.
package filter

import (
	"errors"
	"fmt"

	"github.com/apogeemq/apogee/internal/message"
)

// MaxExpressionSize is room for over a thousand tags.
const MaxExpressionSize = 32 << 10

// ErrInvalid marks an expression that cannot be used.
var ErrInvalid = errors.New("invalid filter")

// Filter selects messages. A nil Filter selects all. It is safe for concurrent use.
type Filter interface {
	// MayMatch rules messages out by the index alone, without reading them.
	MayMatch(tagHash uint32) bool
	Match(message.Properties) bool
}

// Language is the syntax of an expression.
type Language string

const (
	// Tags is a list of tags joined by ||, or * for every message.
	Tags Language = "TAG"
	// SQL is a condition on properties, such as TAGS = 'paid' AND total > 100.
	SQL Language = "SQL92"
)

// Expression is a filter as a client states it.
type Expression struct {
	Language Language
	Text     string
}

// Weight is how many small subscriptions take the memory that this one does.
func (e Expression) Weight() int { return 1 + len(e.Text)/64 }

// Canonical returns one spelling for all lists of the same tags.
func (e Expression) Canonical() Expression {
	if e.Language == Tags {
		e.Text = canonicalTags(e.Text)
	}
	return e
}

// Compile returns the expression's filter, which is nil if it selects all.
func Compile(e Expression) (Filter, error) {
	if len(e.Text) > MaxExpressionSize {
		return nil, fmt.Errorf("%w: it has %d bytes and the limit is %d", ErrInvalid, len(e.Text), MaxExpressionSize)
	}
	switch e.Language {
	case Tags:
		return compileTags(e.Text)
	case SQL:
		return compileSQL(e.Text)
	default:
		return nil, fmt.Errorf("%w: filters of type %.40q are not supported; use %s or %s", ErrInvalid, e.Language, Tags, SQL)
	}
}
