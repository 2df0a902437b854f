package bench

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/apogeemq/apogee/internal/message"
)

// Filter is how a consumer picks the few matching messages of a sparse backlog.
type Filter string

// Both filters match the same messages. RocketMQ needs enablePropertyFilter for SQL.
const (
	ByTag Filter = "tag"
	BySQL Filter = "sql"
	// everything is a subscription to the tag, where every message has it.
	everything Filter = ""
)

// The filters, as a subscription states them.
const (
	MatchingTag = tag
	MatchingSQL = propertyGrade + " > 8"
)

const (
	propertyGrade = "grade"
	topGrade      = '9'
	maxOneIn      = 1_000_000
)

func (f Filter) expressionType() string {
	if f == BySQL {
		return "SQL92"
	}
	return "TAG"
}

// isMatch picks one message of each run of oneIn. Its place varies, since a
// fixed one would put every match in the same few queues.
func isMatch(number, oneIn int64) bool {
	const scatter = 0x9E3779B97F4A7C15 // 2^64 over the golden ratio.
	return number%oneIn == int64(uint64(number/oneIn)*scatter>>32)%oneIn
}

// labelsOf returns the last letter of a message's tag, and its grade.
func labelsOf(number, oneIn int64) (tagEnd, grade byte) {
	if isMatch(number, oneIn) {
		return tag[len(tag)-1], topGrade
	}
	return 'B', '0' + byte(number%(topGrade-'0'))
}

// SparseConfig shapes a backlog in which few messages match.
type SparseConfig struct {
	SendConfig
	OneIn int // Messages to each one that matches.
}

// Validate names what is wrong with c.
func (c SparseConfig) Validate() error {
	return errors.Join(c.ValidateSingly(), checkRange("the messages to each match", c.OneIn, maxOneIn))
}

// FillSparse is Fill, for Sift.
func (t *Topic) FillSparse(ctx context.Context, config SparseConfig) (Backlog, Result, error) {
	if err := config.Validate(); err != nil {
		return Backlog{}, Result{}, err
	}
	content := newContent(config.BodySize, 1)
	content.oneIn = int64(config.OneIn)
	backlog, sent, err := t.fill(ctx, func() (Result, error) { return t.send(ctx, config.SendConfig, content, nil) })
	for number := range sent.Messages + sent.Failed() {
		if isMatch(number, content.oneIn) {
			backlog.mostMatches++
		}
	}
	backlog.leastMatches = backlog.mostMatches - sent.Failed()
	return backlog, sent, err
}

// Sift is Drain through a filter, and checks that the matches came and nothing
// else. Its messages are all those passed over.
func (t *Topic) Sift(ctx context.Context, backlog Backlog, filter Filter) (Result, error) {
	var matches atomic.Int64
	result, err := t.drain(ctx, backlog, filter, 1, func(m message.Stored) error {
		if string(m.Properties().Get(message.PropertyTag)) != tag {
			return fmt.Errorf("offset %d came, and does not match", m.QueueOffset())
		}
		matches.Add(1)
		return nil
	})
	result.Matches = matches.Load()
	if err == nil && (result.Matches < backlog.leastMatches || result.Matches > backlog.mostMatches) {
		err = fmt.Errorf("%d matching messages were sent, and %d came", backlog.mostMatches, result.Matches)
	}
	return result, err
}
