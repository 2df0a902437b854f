package journey

import (
	"cmp"
	"slices"

	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/history"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

func (l *lookup) placeOf(m message.Stored) trace.Place {
	return trace.Place{Broker: l.Name, Topic: string(m.Topic()), Queue: m.Queue(), Offset: m.QueueOffset(), Position: m.Position()}
}

func (l *lookup) describe(s *history.Stub) (c trace.Copy, err error) {
	m, labels := s.Message.Message(), s.Message.Properties().Labels()
	c = trace.Copy{
		Message: trace.Message{
			ID: string(labels.UniqueID), Topic: string(s.Message.Topic()), Tag: string(labels.Tag), Keys: trace.SplitKeys(string(labels.Keys)),
			Size: s.Size, Born: trace.TimeOf(m.BornTime), Place: l.placeOf(s.Message), Status: s.Status,
		},
		Stored: trace.TimeOf(s.Message.StoreTime()), Parent: m.Parent, Retries: int(m.Reconsumes),
		Transactional: m.SysFlag&(message.FlagHalf|message.FlagCommitted) != 0, Diverted: m.Properties.Get(group.PropertyDiverted) != nil,
	}
	if origin := m.Properties.Get(group.PropertyRetryTopic); origin != nil && naming.IsGroupTopic(c.Topic) {
		c.Topic = string(origin)
	}
	// By the time of a copy, another client may have the address.
	if c.Sender.Host = m.BornHost.String(); m.Parent == 0 {
		c.Sender, err = history.SenderAt(l.past, c.Sender.Host, s.Message.StoreTime())
	}
	if !l.seesAccount(c.Sender.Account) {
		c.Sender.Account = ""
	}
	switch s.Status {
	case trace.Refused:
		c.Place, c.Steps = trace.Place{}, []trace.Step{s.Step}
	case trace.Duplicate:
		c.Steps = []trace.Step{s.Step}
	default:
		err = cmp.Or(err, l.addFate(&c, s))
	}
	return c, cmp.Or(err, l.addOriginal(&c))
}

// addFate adds what has happened to a message since it was stored.
func (l *lookup) addFate(c *trace.Copy, s *history.Stub) error {
	err := history.Notes(l.past, c.Place.Position, func(step trace.Step) bool {
		c.Steps = append(c.Steps, step)
		return len(c.Steps) < maxTracedSteps
	})
	switch {
	case err != nil:
		return err
	case s.Status == trace.Expired:
		c.Steps = append(c.Steps, s.Step)
	case l.Store.TopicByID(s.Topic) == nil:
		c.Status = trace.Deleted
		return nil
	case c.Place.Offset == message.NotQueued:
		return l.addHold(c)
	default:
		c.Status = trace.Queued
	}
	c.Groups, err = l.groupsOf(s)
	return err
}

func (l *lookup) addHold(c *trace.Copy) error {
	switch h, held, err := store.HeldAt(l.Store, c.Place.Position); {
	case !held:
		c.Status = trace.Withdrawn
		return err
	case h.Reason == store.HoldTimer:
		c.Status, c.Due = trace.Timed, trace.TimeOf(h.Due)
	case h.Reason == store.HoldUnresolved:
		c.Status = trace.Unresolved
	default:
		c.Status = trace.Uncommitted
	}
	return nil
}

// addOriginal names the message that a duplicate repeats, which is in the same topic.
func (l *lookup) addOriginal(c *trace.Copy) error {
	at := slices.IndexFunc(c.Steps, func(step trace.Step) bool { return step.Kind == trace.StepDuplicate })
	if at < 0 {
		return nil
	}
	found, err := l.Store.FindAt(c.Steps[at].Place.Position)
	if c.Steps[at].Place = (trace.Place{}); found.Message != nil {
		c.Original, c.Steps[at].Place = string(found.Message.Properties().Get(message.PropertyUniqueID)), l.placeOf(found.Message)
	}
	return err
}
