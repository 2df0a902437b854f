package history

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

const (
	// expiringWhenFull is the allowance of one trim while the disk is full.
	expiringWhenFull = 256

	maxStrayKeys       = 8
	maxStrayProperties = 4 << 10
	strayRowSize       = 512
)

// Stub is a message without its body. The history keeps one, as a stray, for a
// message that is not in the log but that somebody will look for.
type Stub struct {
	Message message.Stored `json:"message"`
	Topic   uint32         `json:"topic"`
	Size    int            `json:"size"`

	// The rest is for strays.
	Status trace.Status `json:"status"`
	Step   trace.Step   `json:"step"`
	// Unread are the groups that had not finished an expired one.
	Unread []string `json:"unread,omitempty"`
}

func newStub(m message.Message, stamp *message.Stamp, topic uint32) Stub {
	size := len(m.Body)
	m.Body = nil
	return Stub{Message: message.Append(nil, &m, stamp), Topic: topic, Size: size}
}

// StubOf returns the Stub of a message in the log.
func StubOf(found store.Found) Stub {
	m := found.Message
	stamp := message.Stamp{Topic: string(m.Topic()), Queue: m.Queue(), QueueOffset: m.QueueOffset(), Position: m.Position(), StoreTime: m.StoreTime()}
	return newStub(m.Message(), &stamp, found.Topic)
}

func straySubject(key []byte) store.Subject {
	return store.Subject{Letter: straysByKey, Number: xxh3.Hash(key)}
}

// putStray files a stray under its id and keys, and reports whether the allowance had room.
func (w *Writer) putStray(d *store.Draft, s *Stub, from *allowance) bool {
	var subjects []store.Subject
	for key := range s.Message.Properties().Labels().SearchKeys {
		if subject := straySubject(key); len(subjects) < maxStrayKeys && !slices.Contains(subjects, subject) {
			subjects = append(subjects, subject)
		}
	}
	if s.Status == trace.Expired {
		subjects = append(subjects, store.Subject{Letter: straysByPosition, Number: uint64(s.Message.Position())})
	}
	if !from.take(len(subjects) * (1 + (len(s.Message)+len(s.Unread)*32)/strayRowSize)) {
		return false
	}
	s.Step.Time = trace.TimeOf(d.Now())
	w.put(d, s, subjects...)
	return true
}

// keepOut records a message that was not stored. The stamp is that of the one that stands for it, if any.
func (w *Writer) keepOut(d *store.Draft, m message.Message, stamp message.Stamp, status trace.Status, step trace.Step) bool {
	if len(m.Properties) > maxStrayProperties {
		m.Properties = message.Properties(nil).WithDefault(message.PropertyUniqueID, string(m.Properties.Get(message.PropertyUniqueID)))
	}
	stamp.StoreTime = d.Now()
	s := newStub(m, &stamp, 0)
	s.Status, s.Step = status, step
	return w.mayRecord(d) && w.putStray(d, &s, &w.keptOut)
}

// NoteDuplicate records a message that was kept out for its business key.
func (w *Writer) NoteDuplicate(d *store.Draft, m message.Message, original message.Stamp, step trace.Step) {
	w.check(d.NoteDuplicate(w.keepOut(d, m, original, trace.Duplicate, step)))
}

// NoteResent records that a stored message was sent again, and reports whether there is room for more.
func (w *Writer) NoteResent(d *store.Draft, position int64, from netip.AddrPort) bool {
	room := w.keptOut.take(1)
	if room {
		w.Note(d, position, trace.Step{Kind: trace.StepResent, Who: from.String()})
	}
	return room
}

// TakesRefusals reports whether NoteRefusal would record anything now.
func (w *Writer) TakesRefusals() bool { return !w.config.Off && w.keptOut.isLeft() }

// NoteRefusal records why the first of some messages were not stored.
func (w *Writer) NoteRefusal(topic string, messages []message.Message, refusal error) {
	step := trace.Step{Kind: trace.StepRefused, Detail: fmt.Sprintf("%.500s", refusal)}
	_, _ = w.store.Change(func(d *store.Draft) error { // The sender has its answer anyway.
		for _, m := range messages[:min(len(messages), MaxPerChange)] {
			if !w.keepOut(d, m, message.Stamp{Topic: topic}, trace.Refused, step) {
				break
			}
		}
		return nil
	})
}

// Expiry records the unread messages of one trim, as far as an allowance goes.
type Expiry struct {
	writer *Writer
	room   *allowance
}

// BeginExpiry is for a trim that is about to happen.
func (w *Writer) BeginExpiry() Expiry {
	room := &w.expiring
	if w.config.DiskFull() {
		room = new(allowance)
		room.take(burst - expiringWhenFull)
	}
	return Expiry{w, room}
}

// Charge counts other work as so many rows, and reports whether it was allowed.
func (e Expiry) Charge(rows int) bool { return e.writer.expiring.take(rows) }

// HasRoom reports whether Note would record anything.
func (e Expiry) HasRoom() bool { return e.room.isLeft() }

// Note records a message that some groups have not finished.
func (e Expiry) Note(found store.Found, unread []string) error {
	s := StubOf(found)
	s.Status, s.Step, s.Unread = trace.Expired, trace.Step{Kind: trace.StepExpired}, unread
	_, err := e.writer.store.Change(func(d *store.Draft) error {
		e.writer.putStray(d, &s, e.room)
		return nil
	})
	return err
}
