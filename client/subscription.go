package client

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/wire"
)

// Subscription is what a consumer wants of one topic: all of it, unless Tags or SQL is set.
type Subscription struct {
	Topic string
	// Tags lists the wanted tags, as in "paid || refunded".
	Tags string
	// SQL is a condition on properties, as in "TAGS = 'paid' AND total > 100".
	SQL string
}

// Start is a place in every queue. Its zero value is [FromEnd].
type Start struct {
	kind      startKind
	unixMilli int64
}

// startKind is spelled as in a heartbeat.
type startKind string

const (
	fromEnd   startKind = ""
	fromStart startKind = "CONSUME_FROM_FIRST_OFFSET"
	fromTime  startKind = "CONSUME_FROM_TIMESTAMP"
)

// FromEnd starts with the messages that are sent from now on. For a new group,
// brokers take it to mean the start of a topic that is itself new.
func FromEnd() Start { return Start{} }

// FromStart starts with the oldest message that is kept.
func FromStart() Start { return Start{kind: fromStart} }

// FromTime starts with the first message that was stored at or after t.
func FromTime(t time.Time) Start { return Start{fromTime, max(t.UnixMilli(), 0)} }

// subscription is a checked [Subscription].
type subscription struct {
	wireTopic  string
	expression filter.Expression
	tags       filter.Filter // Nil unless it is a list of tags.
	retries    bool          // It is the group's retry topic.
}

func (c *Client) compile(s Subscription) (*subscription, error) {
	compiled := &subscription{wireTopic: c.qualify(s.Topic), expression: filter.Expression{Language: filter.Tags, Text: "*"}}
	if err := cmp.Or(checkName("topic", s.Topic), checkName("topic", compiled.wireTopic)); err != nil {
		return nil, err
	}
	switch {
	case s.Tags != "" && s.SQL != "":
		return nil, invalid("subscription to %s: it has both Tags and SQL; test TAGS in the SQL instead", s.Topic)
	case s.SQL != "":
		compiled.expression = filter.Expression{Language: filter.SQL, Text: s.SQL}
	case s.Tags != "":
		compiled.expression.Text = s.Tags
	}
	matcher, err := filter.Compile(compiled.expression)
	if err != nil {
		return nil, fmt.Errorf("%w subscription to %s: %w", ErrInvalid, s.Topic, err)
	}
	if s.SQL == "" {
		compiled.tags = matcher
	}
	return compiled, nil
}

// subscriptionData is a subscription in a request's body.
type subscriptionData struct {
	Topic    string   `json:"topic"`
	Text     string   `json:"subString"`
	Language string   `json:"expressionType"`
	Version  int64    `json:"subVersion"`
	Tags     []string `json:"tagsSet"`
	Hashes   []int32  `json:"codeSet"`
}

// data has the tags' hashes, since RocketMQ filters the pulls of a group's stock members by its newest heartbeat.
func (s *subscription) data() subscriptionData {
	data := subscriptionData{s.wireTopic, s.expression.Text, string(s.expression.Language), time.Now().UnixMilli(), []string{}, []int32{}}
	if s.tags != nil {
		for part := range strings.SplitSeq(s.expression.Text, "||") {
			if tag := strings.TrimSpace(part); tag != "" {
				data.Tags, data.Hashes = append(data.Tags, tag), append(data.Hashes, wire.JavaHash(tag))
			}
		}
	}
	return data
}
