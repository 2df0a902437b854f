package store

import "github.com/apogeemq/apogee/internal/state"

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
