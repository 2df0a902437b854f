package client

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/apogeemq/apogee/internal/sim/history"
)

// An audit looks up this many of the newest sends, which a crash is likeliest
// to hurt, and as many chosen at random.
const lookedUp = 4

// Audit is the history's final read: every topic, queue and offset, and lookups of some messages.
func (t Target) Audit(rng *rand.Rand) error {
	c, err := t.Connect()
	if err != nil {
		return err
	}
	defer c.Close()
	t.History.BeginFinalRead()
	var topics []string
	var sends []history.Op
	for _, op := range t.History.Ops() {
		if !slices.Contains(topics, op.Topic) {
			topics = append(topics, op.Topic)
		}
		if op.Kind == history.Send {
			sends = append(sends, op)
		}
	}
	for _, topic := range topics {
		queues, err := t.DescribeTopic(topic)
		for number := int32(0); int64(number) < queues && err == nil; number++ {
			err = c.readQueue(Queue{topic, number})
		}
		if err != nil {
			return err
		}
	}
	var lookups []Call
	for i := range min(lookedUp, len(sends)) {
		lookups = slices.Concat(lookups, lookupsOf(sends[len(sends)-1-i]), lookupsOf(sends[rng.IntN(len(sends))]))
	}
	_, err = c.Pipeline(lookups...)
	return err
}

func lookupsOf(send history.Op) []Call {
	if send.Outcome == history.OK {
		return Lookups(send.Messages[len(send.Messages)-1], true)
	}
	return Lookups(history.Message{Payload: send.Payloads[0], Topic: send.Topic}, false)
}

func (c *Client) readQueue(q Queue) error {
	const mostRefusals = 1000
	for offset, refusals := int64(0), 0; refusals < mostRefusals; {
		result, err := c.Do(Pull(q, offset, PullOptions{}))
		switch {
		case err != nil:
			return err
		case result.Outcome == history.Refused: // Damage may hide only this message.
			offset, refusals = offset+1, refusals+1
		case result.Value <= offset || result.Value >= result.Max:
			_, err = c.Do(QueryOffset(q))
			return err
		default:
			offset = result.Value
		}
	}
	return fmt.Errorf("%d pulls of %v were refused", mostRefusals, q)
}

// MustAccept makes a call on a connection of its own, and reports anything but success.
func (t Target) MustAccept(call Call) error {
	c, err := t.Connect()
	if err != nil {
		return err
	}
	defer c.Close()
	result, err := c.Do(call)
	if err == nil && result.Outcome != history.OK {
		err = fmt.Errorf("request %d: %w", call.code, refusal(result))
	}
	return err
}

// Verify shows that the broker takes a new message, audits it and checks the history.
func (t Target) Verify(rng *rand.Rand, floor history.Floor) error {
	if err := t.MustAccept(t.Send(Queue{Topic: SteadyTopic}, 10)); err != nil {
		return err
	}
	if err := t.Audit(rng); err != nil {
		return err
	}
	return t.History.Check(floor).Err()
}
