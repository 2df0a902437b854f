package store

import (
	"math"
	"testing"

	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/sim/disk"
)

// A schedule passes over a hold that seems to have changed, and would never come back to this one.
func TestHoldIsStillDueBetweenItsApplyAndTheDraftsNoteOfThat(t *testing.T) {
	s := openLeader(t, Config{FS: disk.New(), SegmentSize: MaxSegmentSize})
	_, err := s.Change(func(d *Draft) error {
		topic, err := d.PutTopic(TopicConfig{Name: "orders", ReadQueues: 1, WriteQueues: 1})
		if err == nil {
			d.Hold(topic, 0, &message.Message{Body: []byte("soon")}, HoldTimer, 1)
		}
		return err
	})
	must(t, err)
	e := log.Entry{Index: log.FirstIndex, Data: s.Proposal(0, true)}
	entry, err := parseEntry(e.Data)
	must(t, err)
	must(t, s.change(e, &entry))

	var due []Held
	must(t, s.ScanDue(HoldTimer, Cursor{}, math.MaxInt64, func(h Held) bool {
		due = append(due, h)
		return true
	}))
	unchanged, err := s.draft.StillDue(due)
	if must(t, err); len(due) != 1 || !unchanged[0] {
		t.Fatalf("of %v, these are unchanged: %v", due, unchanged)
	}
	s.draft.Release(due[0])
	if unchanged, _ := s.draft.StillDue(due); unchanged[0] {
		t.Fatal("a hold that has been released is still due")
	}
}
