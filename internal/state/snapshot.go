package state

import (
	"errors"
	"io"

	"github.com/cockroachdb/pebble/v2"

	"github.com/apogeemq/apogee/internal/frame"
)

const (
	chunkSize = 1 << 20
	// maxChunkSize has room for a chunk that ends in the largest row.
	maxChunkSize = 64 << 20
)

// Snapshot is the rows as they stood at one moment.
type Snapshot struct {
	db   *DB
	rows *pebble.Snapshot
}

// Snapshot returns one, which must be closed before the state is.
func (d *DB) Snapshot() *Snapshot { return &Snapshot{d, d.db.NewSnapshot()} }

// Close releases the snapshot.
func (s *Snapshot) Close() error { return s.rows.Close() }

// Send writes the rows in chunks, and an empty one at the end.
func (s *Snapshot) Send(w io.Writer) error {
	var chunk pebble.Batch
	var sendErr error
	flush := func() {
		if sendErr == nil && !chunk.Empty() {
			sendErr = frame.Write(w, chunk.Repr())
			chunk.Reset()
		}
	}
	err := s.db.iterateIn(s.rows, nil, nil, func(rows *pebble.Iterator) {
		for ok := rows.First(); ok && sendErr == nil; ok = rows.Next() {
			if sendErr = chunk.Set(rows.Key(), rows.Value(), nil); chunk.Len() >= chunkSize {
				flush()
			}
		}
	})
	if flush(); err != nil || sendErr != nil {
		return errors.Join(err, sendErr)
	}
	return frame.Write(w, nil)
}

// Receive durably adds the rows that Send wrote.
func (d *DB) Receive(r io.Reader) error {
	for {
		chunk, err := frame.Read(r, maxChunkSize)
		if err != nil {
			return err
		}
		if len(chunk) == 0 {
			return d.Flush()
		}
		b := d.NewBatch()
		b.keep(b.batch.SetRepr(chunk))
		if err := b.Commit(); err != nil {
			return err
		}
	}
}
