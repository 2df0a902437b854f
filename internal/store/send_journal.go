package store

import (
	"errors"
	"slices"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/state"
)

// The journal tells the next leader of the latest sends, which their clients may
// retry. It has one row for each entry, so it is read without reading any message.
// Rows are grouped in periods of store time, which are deleted whole.
var (
	// By period and the entry's position: its store time (8), and for each send its
	// fingerprint (8) and its distance from that position (4).
	journalKey = state.Key{'u', 'j'}
	// By period and position: a held message that was rolled back or recalled.
	withdrawnKey = state.Key{'u', 'w'}
)

const (
	journalPeriod   = 4000 // Milliseconds.
	journalTimeSize = 8
	journalSendSize = 12
)

func periodKey(table state.Key, time int64) state.Key {
	return table.Number(uint64(time / journalPeriod))
}

// sendJournal gathers the row of the open batch.
type sendJournal struct {
	batch *batch
	row   []byte
}

// save runs once for each entry, as it closes.
func (j *sendJournal) save(d *Draft) {
	if j.batch == d.open {
		le.PutUint64(j.row, uint64(d.now))
		// Past the overlay, since no draft looks these rows up.
		d.appendRowRecord(kindPut, periodKey(journalKey, d.now).Number(uint64(j.batch.position)), j.row)
	}
	j.batch = nil
}

// Leads tells a leader's draft from that of a slave that stands in, which logs nothing.
func (d *Draft) Leads() bool { return d.leading }

// NoteSend journals a request whose first message the draft has just taken, and
// returns the Commit of its entry.
func (d *Draft) NoteSend(fingerprint uint64, position int64) *Commit {
	j := &d.journal
	if j.batch != d.open {
		j.batch, j.row = d.open, le.AppendUint64(j.row[:0], 0)
	}
	j.row = le.AppendUint32(le.AppendUint64(j.row, fingerprint), uint32(position-d.open.position))
	return &d.open.Commit
}

// Observe is Then for a Commit of the open batch, but does not ask for it to be proposed.
func (c *Commit) Observe(f func(error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiters = append(c.waiters, f)
}

// Sends are the requests of one entry, in order.
type Sends struct {
	Time     int64
	position int64
	packed   []byte
}

// Len counts the requests.
func (s Sends) Len() int { return len(s.packed) / journalSendSize }

// At returns what NoteSend was given.
func (s Sends) At(i int) (fingerprint uint64, position int64) {
	send := s.packed[i*journalSendSize:]
	return le.Uint64(send), s.position + int64(le.Uint32(send[8:]))
}

// JournalledSends visits the applied entries from one store time to another, in order.
func (s *Store) JournalledSends(from, to int64, visit func(Sends)) error {
	return s.state.ScanRange(periodKey(journalKey, from), periodKey(journalKey, to+journalPeriod), func(key state.Key, row []byte) bool {
		if time := int64(le.Uint64(row)); from <= time && time <= to {
			visit(Sends{time, int64(key.NumberAt(len(key) - 8)), row[journalTimeSize:]})
		}
		return true
	})
}

func withdrawnRow(m message.Stored) state.Key {
	return periodKey(withdrawnKey, m.StoreTime()).Number(uint64(m.Position()))
}

// NoteWithdrawn journals that a held message will never be delivered.
func (d *Draft) NoteWithdrawn(m message.Stored) { d.changeRow(kindPut, withdrawnRow(m), []byte{1}) }

// IsWithdrawn tells of NoteWithdrawn for as long as the journal covers the message's store time.
func (d *Draft) IsWithdrawn(m message.Stored) (bool, error) {
	row, err := d.row(withdrawnRow(m))
	return row != nil, err
}

// TrimJournal deletes the periods that lie further than some milliseconds from the store time.
func (s *Store) TrimJournal(keep int64) error {
	var periods []state.Key
	size := len(periodKey(journalKey, 0))
	for _, table := range []state.Key{journalKey, withdrawnKey} {
		err := s.state.ScanLasts(table, size, func(key state.Key, _ []byte) bool {
			periods = append(periods, slices.Clone(key[:size]))
			return true
		})
		if err != nil {
			return err
		}
	}
	if len(periods) == 0 {
		return nil
	}
	_, err := s.Change(func(d *Draft) (err error) {
		for _, period := range periods {
			// One lies ahead if a wrong clock has been put back.
			if start := int64(period.NumberAt(len(journalKey))) * journalPeriod; start+journalPeriod <= d.now-keep || start > d.now+keep {
				err = errors.Join(err, d.DeletePrefix(period))
			}
		}
		return err
	})
	return err
}

// End returns the position of the record after the message, in the same entry.
func (f Found) End() int64 { return f.Message.Position() + recordHeaderSize + int64(len(f.Message)) }
