package history

import (
	"fmt"
	"time"
)

// A sentMessage is all that the history says about one payload.
type sentMessage struct {
	Payload
	send placedOp

	// The rest holds once a client has been told its place.
	storedAt         Tick
	offset, position int64
	inFinalRead      bool
}

func (m *sentMessage) String() string {
	return fmt.Sprintf("message %d at offset %d of %s", m.ID, m.offset, m.send.queueKey())
}

func (c *checker) mayHaveExpired(m *sentMessage, at time.Time) bool {
	// The broker keeps times in whole milliseconds.
	return at.Sub(m.send.Started.Truncate(time.Millisecond)) >= c.retention
}

// placeMessages matches every message in every reply with its send.
func (c *checker) placeMessages() {
	c.sent, c.byKey = map[int64]*sentMessage{}, map[queueKey]*queue{}
	byPosition := map[int64]*sentMessage{}
	for _, op := range c.ops {
		if op.Kind == Send {
			for _, payload := range op.Payloads {
				c.sent[payload.ID] = &sentMessage{Payload: payload, send: op, storedAt: never}
			}
		}
	}
	for _, op := range c.ops {
		if op.Kind == Pull {
			c.queueOf(op).addPull(op.Op, c.finalRead)
		}
		for _, seen := range op.Messages {
			switch m := c.sent[seen.ID]; {
			case m == nil || m.Payload != seen.Payload || m.send.Topic != seen.Topic || m.send.Queue != seen.Queue || m.send.Call > op.Return:
				c.report(Invented, "%+v", seen)
			case m.send.life != op.life:
				c.report(Resurrected, "%+v", seen)
			case m.storedAt != never && (m.offset != seen.Offset || m.position != seen.Position):
				c.report(TwoPlaces, "%s, position %d, is also %+v", m, m.position, seen)
			default:
				if m.storedAt == never {
					m.offset, m.position = seen.Offset, seen.Position
					c.place(m, byPosition)
				}
				m.storedAt = min(m.storedAt, op.Return)
				m.inFinalRead = m.inFinalRead || op.Kind == Pull && op.Call > c.finalRead
			}
		}
	}
}

func (c *checker) place(m *sentMessage, byPosition map[int64]*sentMessage) {
	if m.send.Outcome == Refused {
		c.report(RefusedYetKept, "%s got %q", m, m.send.Remark)
	}
	q := c.queueOf(m.send)
	for _, other := range []*sentMessage{q.byOffset[m.offset], byPosition[m.position]} {
		if other != nil {
			c.report(OffsetReused, "%s, position %d, and %s, position %d", m, m.position, other, other.position)
		}
	}
	q.byOffset[m.offset], byPosition[m.position] = m, m
	q.stored = append(q.stored, m)
}

// checkBatches infers from any stored message where the rest of its batch must be.
func (c *checker) checkBatches() {
	for _, op := range c.ops {
		if op.Kind != Send {
			continue
		}
		for i, payload := range op.Payloads {
			if m := c.sent[payload.ID]; m.storedAt != never {
				c.checkBatch(op, m.offset-int64(i))
				break
			}
		}
	}
}

func (c *checker) checkBatch(send placedOp, first int64) {
	q := c.queueOf(send)
	for i, payload := range send.Payloads {
		m, offset := c.sent[payload.ID], first+int64(i)
		mustBeRead := send.life == c.lives[send.Topic] && offset >= q.kept.min
		if q.byOffset[offset] != m && (m.storedAt != never || mustBeRead) {
			c.report(BatchBroken, "message %d is not at offset %d of %s", m.ID, offset, q.key)
		}
	}
}

func (c *checker) checkLookups() {
	for _, op := range c.ops {
		if op.Kind != Lookup || op.Outcome == Unknown {
			continue
		}
		m, found := c.sent[op.Payloads[0].ID], 0
		for _, seen := range op.Messages {
			if seen.ID == op.Payloads[0].ID {
				found++
			}
		}
		switch {
		case found > 1:
			c.report(TwoPlaces, "a lookup returned message %d %d times", op.Payloads[0].ID, found)
		case found == 1 || m == nil || m.storedAt > op.Call || m.send.life != op.life || c.mayHaveExpired(m, op.Ended):
		case op.Outcome == Refused:
			c.report(Unreadable, "a lookup of %s got %q", m, op.Remark)
		default:
			c.report(NotFound, "%s", m)
		}
	}
}
