package broker

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

func (b *Broker) noteSender(s *Send, host netip.AddrPort, clientID string) {
	if b.history.Knows(&s.noted, host, s.Group) {
		return
	}
	from := s.From
	b.history.NoteSender(host, s.Group, b.Accounts().NameOf(s.Caller), func() string { return cmp.Or(clientID, b.producers.ClientID(from)) })
}

func duplicateStep(t *store.DraftTopic, p message.Properties, original int64) trace.Step {
	return trace.Step{Kind: trace.StepDuplicate, Detail: fmt.Sprintf("%s=%.255s", t.Dedup.Property, businessKey(t, p)), Place: trace.Place{Position: original}}
}

func (b *Broker) noteDuplicate(d *store.Draft, t *store.DraftTopic, m message.Message, original *store.KeyUse) {
	stamp := message.Stamp{Topic: t.Name, Queue: original.Queue, QueueOffset: original.Offset, Position: original.Position}
	if original.Due != 0 {
		stamp.QueueOffset = message.NotQueued
	}
	b.history.NoteDuplicate(d, m, stamp, duplicateStep(t, m.Properties, original.Position))
}

func (b *Broker) noteResent(d *store.Draft, s *Send, positions []int64) {
	b.config.Metrics.Duplicate(s.Topic, len(positions))
	for _, position := range positions {
		if !b.history.NoteResent(d, position, s.Messages[0].BornHost) {
			return
		}
	}
}

func isWorthNoting(topic string, refusal error) bool {
	return !errors.Is(refusal, ErrUnavailable) && !errors.Is(refusal, ErrDiskFull) && naming.CheckTopic(topic) == nil
}

func (b *Broker) noteRefusal(s *Send, refusal error) {
	if isWorthNoting(s.Topic, refusal) {
		b.history.NoteRefusal(s.Topic, s.Messages, refusal)
	}
}
