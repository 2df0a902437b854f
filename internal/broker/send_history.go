package broker

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

func (b *Broker) noteSender(s *Send) {
	if host, from := s.Messages[0].BornHost, s.From; !b.history.Knows(&s.noted, host, s.Group) {
		b.history.NoteSender(host, s.Group, b.Accounts().NameOf(s.Caller), func() string { return b.producers.ClientID(from) })
	}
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

// noteResent counts the messages of a retry that was stored once, and records it for those at the positions.
func (b *Broker) noteResent(d *store.Draft, topic string, from netip.AddrPort, count int, positions []int64) {
	b.config.Metrics.Duplicate(topic, count)
	for _, position := range positions {
		if !b.history.NoteResent(d, position, from) {
			return
		}
	}
}

// noteRefusal lets the keys of refused messages tell why they are missing. It asks for them only if they would be recorded.
func (b *Broker) noteRefusal(topic string, refusal error, messages func() []message.Message) {
	// After these a producer sends again by itself.
	if errors.Is(refusal, ErrUnavailable) || errors.Is(refusal, ErrDiskFull) || errors.Is(refusal, ErrOutOfSequence) {
		return
	}
	if b.history.TakesRefusals() && naming.CheckTopic(topic) == nil {
		b.history.NoteRefusal(topic, messages(), refusal)
	}
}
