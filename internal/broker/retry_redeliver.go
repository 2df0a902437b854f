package broker

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// Redeliver gives one group the message at a position again, with all its retries
// ahead of it. No other group sees it, since the copy goes to the group's retry topic.
func (b *Broker) Redeliver(position int64, name, by string) (*Commit, error) {
	if _, err := b.Group(name); err != nil {
		return nil, err
	}
	stored, err := b.FindAt(position)
	if err != nil {
		return nil, err
	}
	if err := b.checkRedelivery(stored, name); err != nil {
		return nil, err
	}
	m := group.FailedCopy(stored)
	m.Reconsumes = 0
	return b.changeMessages(func(d *store.Draft) error {
		var receipt Receipt
		if err := b.carryOut(d, planRetryAt(name, atOnce), []message.Message{m}, &receipt); err != nil {
			return err
		}
		b.history.Note(d, receipt.Positions[0], trace.Step{Kind: trace.StepRedelivered, Who: by})
		return nil
	})
}

// checkRedelivery refuses a copy that no member would ever take.
func (b *Broker) checkRedelivery(m message.Stored, name string) error {
	if m.QueueOffset() == message.NotQueued {
		return fmt.Errorf("%w: the message at position %d is held back, or the record of a hold; name its queued copy", ErrInvalid, m.Position())
	}
	if slices.ContainsFunc(b.members.Report(name).Members, func(m group.MemberReport) bool { return m.Broadcast }) {
		return fmt.Errorf("%w: group %s broadcasts, and so reads no retries; send the message anew", ErrInvalid, name)
	}
	topic := string(m.Topic())
	if owner, _ := naming.GroupOf(topic); owner == name {
		return nil
	}
	topic = cmp.Or(string(m.Properties().Get(group.PropertyRetryTopic)), topic)
	readers, err := b.Readers(topic)
	if err == nil && !slices.Contains(readers, name) {
		err = fmt.Errorf("%w: group %s does not read topic %.127q", ErrNoSubscription, name, topic)
	}
	return err
}
