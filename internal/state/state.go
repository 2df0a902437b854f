// Package state is the checkpoint of everything in the log that is not a
// message: an ordered table of rows, kept in Pebble.
//
// It has no write-ahead log, because the broker's log is one. After a crash it
// holds some earlier whole batch, and the log is replayed from there.
package state

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/apogeemq/apogee/internal/env"
)

// DB is an open state, safe for concurrent use.
type DB struct {
	db     *pebble.DB
	dir    string
	failed context.Context
	fail   context.CancelCauseFunc
}

// Open opens or creates the state in dir.
func Open(fsys env.FS, dir string, logger *slog.Logger) (*DB, error) {
	return open(fsys, dir, logger, false)
}

// OpenReadOnly opens an existing state and changes none of its files.
func OpenReadOnly(fsys env.FS, dir string) (*DB, error) {
	return open(fsys, dir, slog.New(slog.DiscardHandler), true)
}

// ErrNone is returned by OpenReadOnly if nothing has been saved yet.
var ErrNone = pebble.ErrDBDoesNotExist

func open(fsys env.FS, dir string, logger *slog.Logger, readOnly bool) (d *DB, err error) {
	d = &DB{dir: dir}
	d.failed, d.fail = context.WithCancelCause(context.Background())
	defer func() {
		// Pebble panics on some kinds of damage.
		if cause := recover(); cause != nil {
			d, err = nil, d.describe(fmt.Errorf("%v", cause))
		}
	}()
	options := &pebble.Options{
		FS:                 pebbleFS{fsys, d},
		FormatMajorVersion: pebble.FormatValueSeparation, // Named, so that no upgrade of the library changes it.
		ReadOnly:           readOnly,
		DisableWAL:         true,
		CacheSize:          48 << 20, // Memtables are charged to it.
		MaxOpenFiles:       96,
		// A stalled write would stop the whole broker, so a burst of timers gets slack.
		MemTableSize:                8 << 20,
		MemTableStopWritesThreshold: 3,
		L0StopWritesThreshold:       100,
		// Timers fall due all over the key space, so each compaction rewrites a whole level.
		L0CompactionThreshold: 12,
		Logger:                pebbleLogger{logger},
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) { d.fail(d.describe(err)) },
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				d.fail(env.Damaged(info.Path, 0, "%v", info.Details))
			},
		},
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // Most business keys that are looked up are absent.
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	d.db, err = pebble.Open(dir, options)
	if err != nil {
		return nil, cmp.Or(context.Cause(d.failed), d.describe(err))
	}
	if err := context.Cause(d.failed); err != nil {
		return nil, errors.Join(err, d.db.Close())
	}
	return d, nil
}

func (d *DB) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the state in %s: %w", d.dir, err)
}

// Failed ends when the state is damaged or cannot be written. Its cause says why.
func (d *DB) Failed() context.Context { return d.failed }

// Get returns a row's value, or nil.
func (d *DB) Get(key Key) ([]byte, error) {
	value, closer, err := d.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, d.describe(err)
	}
	return bytes.Clone(value), closer.Close()
}

// Visit is called for each row of a scan, with bytes that it may not keep, and
// reports whether to go on.
type Visit func(key Key, value []byte) (more bool)

// Scan visits the rows that start with prefix in order, beginning at from if it is not nil.
func (d *DB) Scan(prefix, from Key, visit Visit) error {
	if from == nil {
		from = prefix
	}
	return d.ScanRange(from, prefix.end(), visit)
}

// ScanRange visits the rows from one key up to another, in order.
func (d *DB) ScanRange(from, end Key, visit Visit) error {
	return d.iterate(from, end, func(rows *pebble.Iterator) {
		for ok := rows.First(); ok && visit(rows.Key(), rows.Value()); {
			ok = rows.Next()
		}
	})
}

// ScanLasts groups the rows under prefix by the first length bytes of their
// keys, and visits the last row of each group.
func (d *DB) ScanLasts(prefix Key, length int, visit Visit) error {
	return d.iterate(prefix, prefix.end(), func(rows *pebble.Iterator) {
		for ok := rows.Last(); ok && visit(rows.Key(), rows.Value()); {
			ok = rows.SeekLT(bytes.Clone(rows.Key()[:length]))
		}
	})
}

func (d *DB) iterate(from, to Key, use func(*pebble.Iterator)) error {
	return d.iterateIn(d.db, from, to, use)
}

func (d *DB) iterateIn(source pebble.Reader, from, to Key, use func(*pebble.Iterator)) error {
	rows, err := source.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err == nil {
		use(rows)
		err = rows.Close()
	}
	return d.describe(err)
}

// Verify reads every row, and so checks every block's checksum.
func (d *DB) Verify() error {
	return d.iterate(nil, nil, func(rows *pebble.Iterator) {
		for ok := rows.First(); ok; ok = rows.Next() {
			rows.Value()
		}
	})
}

// Batch is a set of changes that takes effect as one.
type Batch struct {
	db    *DB
	batch *pebble.Batch
	err   error
}

// NewBatch starts a batch, which must be committed.
func (d *DB) NewBatch() *Batch { return &Batch{db: d, batch: d.db.NewBatch()} }

// Put sets a row.
func (b *Batch) Put(key Key, value []byte) { b.keep(b.batch.Set(key, value, nil)) }

// Delete removes a row.
func (b *Batch) Delete(key Key) { b.keep(b.batch.Delete(key, nil)) }

// DeletePrefix removes all rows that start with prefix.
func (b *Batch) DeletePrefix(prefix Key) { b.keep(b.batch.DeleteRange(prefix, prefix.end(), nil)) }

func (b *Batch) keep(err error) {
	if b.err == nil {
		b.err = err
	}
}

// Commit makes the changes visible. Only Flush makes them durable.
func (b *Batch) Commit() error {
	if b.err == nil {
		b.err = b.batch.Commit(pebble.NoSync)
	}
	return b.db.describe(errors.Join(b.err, b.batch.Close()))
}

// Flush makes every committed batch durable.
func (d *DB) Flush() error {
	flushed, err := d.db.AsyncFlush()
	if err != nil {
		return d.describe(err)
	}
	select {
	case <-flushed:
	case <-d.failed.Done():
	}
	// Pebble repeats a flush that failed, and a repeated sync proves nothing.
	return context.Cause(d.failed)
}

// Close does not flush.
func (d *DB) Close() error { return d.describe(d.db.Close()) }

type pebbleLogger struct{ *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any) { l.Debug(fmt.Sprintf(format, args...)) }

func (l pebbleLogger) Errorf(format string, args ...any) { l.Error(fmt.Sprintf(format, args...)) }

// Fatalf may not return.
func (l pebbleLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
