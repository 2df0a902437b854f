package store

import (
	"slices"

	"github.com/apogeemq/apogee/internal/state"
)

// The journal tells the next leader of the latest sends, which their clients may
// retry. It has one row for each entry, so it is read without reading any message.
// Its times are milliseconds on a clock of the caller's, which does not jump as store
// time may. Rows are grouped in periods of that time, which are deleted whole.
var (
	// By period and the entry's position: its time (8) and store time (8), and for each
	// send its fingerprint (8) and its distance from that position (4).
	journalKey = state.Key{'u', 'j'}
	// By period and position: a held message that was rolled back or recalled.
	withdrawnKey = state.Key{'u', 'w'}
)

const (
	journalPeriod    = 4000
	journalTimesSize = 16
	journalSendSize  = 12
)

func periodKey(table state.Key, time int64) state.Key {
	return table.Number(uint64(time / journalPeriod))
}

// sendJournal gathers the row of the open batch.
type sendJournal struct {
	batch *batch
	time  int64
	row   []byte
}

// save runs once for each entry, as it closes.
func (j *sendJournal) save(d *Draft) {
	if j.batch == d.open {
		le.PutUint64(j.row, uint64(j.time))
		le.PutUint64(j.row[8:], uint64(d.now))
		// Past the overlay, since no draft looks these rows up.
		d.appendRowRecord(kindPut, periodKey(journalKey, j.time).Number(uint64(j.batch.position)), j.row)
	}
	j.batch = nil
}

// NoteSend journals a request whose first message the draft has just taken.
func (d *Draft) NoteSend(fingerprint uint64, position, time int64) {
	j := &d.journal
	if j.batch != d.open {
		j.batch, j.row = d.open, append(j.row[:0], make([]byte, journalTimesSize)...)
	}
	j.time = time
	j.row = le.AppendUint32(le.AppendUint64(j.row, fingerprint), uint32(position-d.open.position))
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

// JournalledSends visits the applied entries from one time to another, in order.
func (s *Store) JournalledSends(from, to int64, visit func(Sends)) error {
	return s.state.ScanRange(periodKey(journalKey, from), periodKey(journalKey, to+journalPeriod), func(key state.Key, row []byte) bool {
		if time := int64(le.Uint64(row)); from <= time && time <= to {
			visit(Sends{time, int64(key.NumberAt(len(key) - 8)), row[journalTimesSize:]})
		}
		return true
	})
}

// JournalTime returns the time from which a new leader's clock goes on. Only a
// lone broker counts the time for which it was down: a group's is short, and the
// wall clocks of its members may differ by more.
func (d *Draft) JournalTime() (time int64, err error) {
	time = d.now
	err = d.store.state.ScanLasts(journalKey, len(journalKey), func(_ state.Key, row []byte) bool {
		if time = int64(le.Uint64(row)); !d.rivals {
			time += max(d.now-int64(le.Uint64(row[8:])), 0)
		}
		return false
	})
	return time, err
}

// NoteWithdrawn journals that the held message at a position will never be delivered.
func (d *Draft) NoteWithdrawn(position, time int64) {
	d.changeRow(kindPut, periodKey(withdrawnKey, time).Number(uint64(position)), []byte{1})
}

// IsWithdrawn reports whether NoteWithdrawn was called from one time to another.
func (d *Draft) IsWithdrawn(position, from, to int64) (bool, error) {
	for time := from; time < to+journalPeriod; time += journalPeriod {
		if row, err := d.row(periodKey(withdrawnKey, time).Number(uint64(position))); row != nil || err != nil {
			return row != nil, err
		}
	}
	return false, nil
}

// TrimJournal deletes the periods that lie wholly outside a span of time.
func (d *Draft) TrimJournal(from, to int64) error {
	var spent []state.Key
	size := len(periodKey(journalKey, 0))
	for _, table := range []state.Key{journalKey, withdrawnKey} {
		err := d.store.state.ScanLasts(table, size, func(key state.Key, _ []byte) bool {
			if start := int64(key.NumberAt(len(table))) * journalPeriod; start+journalPeriod <= from || start > to {
				spent = append(spent, slices.Clone(key[:size]))
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	for _, period := range spent {
		if err := d.DeletePrefix(period); err != nil {
			return err
		}
	}
	return nil
}
