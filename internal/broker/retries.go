package broker

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	// firstRetryLevel is the delay level of a first retry. Each further one takes the next.
	firstRetryLevel = 3
	// UnstatedRetries is the limit of a client that names none.
	UnstatedRetries = -1
)

// SendBack is a consumer's report that it could not handle a message.
type SendBack struct {
	Group    string
	Position int64
	// Level is the delay level of the retry: 0 leaves it to the broker, and less
	// than that gives the message up.
	Level      int32
	MaxRetries int32
	// Host is the broker as the consumer knows it, for the link to the original.
	Host netip.AddrPort
}

// SendBack stores a copy of the message for a later retry, or as a dead letter.
func (b *Broker) SendBack(s SendBack) (*Commit, error) {
	if err := naming.CheckGroup(s.Group); err != nil {
		return nil, err
	}
	failed, err := b.FindAt(s.Position)
	if err != nil {
		return nil, err
	}
	if failed.QueueOffset() == message.NotQueued {
		return nil, fmt.Errorf("%w: the one at position %d is held back, so no consumer has had it", ErrNoMessage, s.Position)
	}
	m := group.FailedCopy(failed)
	group.LinkToOriginal(&m, s.Host, s.Position)

	config := b.groupConfig(s.Group)
	p := b.planRetry(config, m.Reconsumes, int64(s.Level))
	if s.Level < 0 || m.Reconsumes > retryLimit(config, s.MaxRetries) {
		p = planDeadLetter(s.Group)
	}
	return b.changeMessages(func(d *store.Draft) error { return b.copyOnce(d, p, m) })
}

// copyOnce stores the copy of a failed message, unless an earlier one still waits in that topic.
func (b *Broker) copyOnce(d *store.Draft, p plan, m message.Message) error {
	if t := d.Topic(p.topic); t != nil {
		if pending, err := d.HoldsCopy(m.Parent, t); pending || err != nil {
			return err
		}
	}
	var receipt Receipt
	if err := b.carryOut(d, p, []message.Message{m}, &receipt); err != nil {
		return err
	}
	b.countFailure(p, &m)
	return d.NoteSendBack(m.Parent, d.Topic(p.topic), receipt.Positions[0])
}

// sendToRetry is the other road: clients take it when a send-back fails, and
// orderly ones when they give a message up.
func (b *Broker) sendToRetry(s *Send, group string, receipt *Receipt) (*Commit, error) {
	m := &s.Messages[0]
	if len(s.Messages) > 1 {
		return nil, fmt.Errorf("%w: a retry topic takes no batches; send them one by one", ErrIllegalMessage)
	}
	if err := checkSize(m); err != nil {
		return nil, err
	}
	// Only the level is the client's wish. The other properties are from the message's first life.
	p, config := plan{topic: s.Topic, queue: anyQueue}, b.groupConfig(group)
	if text := m.Properties.Get(timerProperties[byLevel]); text != nil {
		level, err := wholeNumber(timerProperties[byLevel], text)
		if err != nil {
			return nil, err
		}
		if level == int64(m.Reconsumes)-1+firstRetryLevel {
			p = b.planRetry(config, m.Reconsumes, 0) // The client's default gives way to the group's.
		} else if level > 0 {
			p = b.planRetry(config, m.Reconsumes, level)
		}
	}
	limit := retryLimit(config, s.MaxRetries)
	return b.changeMessages(func(d *store.Draft) error {
		// An orderly consumer has done its retries itself, and 4.9 does not count the last.
		dead := m.Reconsumes > limit
		if !dead && (m.Reconsumes == limit || s.MaxRetries >= 0 && m.Reconsumes >= s.MaxRetries) {
			var err error
			if dead, err = b.holdsLocks(d, group); err != nil {
				return err
			}
		}
		if dead {
			p = planDeadLetter(group)
		}
		err := b.carryOut(d, p, s.Messages, receipt)
		if err == nil {
			b.countFailure(p, m)
		}
		return err
	})
}

// countFailure counts a message that has become a retry or a dead letter.
func (b *Broker) countFailure(p plan, m *message.Message) {
	if name, dead := naming.GroupOf(p.topic); dead {
		b.config.Metrics.DeadLettered(name)
	} else if m.Properties.Get(propertyUnwantedSince) == nil {
		b.config.Metrics.Retried(name)
	}
}

// retryLimit prefers the client's limit. Clients state RocketMQ's default when
// their user has set none, so that gives way to the group's.
func retryLimit(config GroupConfig, stated int32) int32 {
	if stated < 0 || stated == group.DefaultMaxRetries {
		return config.MaxRetries
	}
	return stated
}

// planRetry times a message's nth retry.
func (b *Broker) planRetry(config GroupConfig, n int32, level int64) plan {
	before := max(int64(n)-1, 0)
	delay := b.config.DelayLevels.delay(level)
	if own := config.RetryDelays; level <= 0 && len(own) > 0 {
		delay = time.Duration(own[min(before, int64(len(own)-1))]) * time.Millisecond
	} else if level <= 0 {
		delay = b.config.DelayLevels.delay(firstRetryLevel + before)
	}
	return planRetryAt(config.Name, b.after(delay))
}

// atOnce is the due time of what is not held back.
const atOnce = 0

func planRetryAt(name string, due int64) plan {
	return plan{topic: naming.RetryTopic(name), queue: anyQueue, reason: store.HoldTimer, due: due}
}
