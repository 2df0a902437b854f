// Package log keeps Raft's entries in numbered, checksummed segment files. It is
// the only place where a message's bytes are written.
//
// One goroutine, the writer, calls the methods that deal in entries and votes.
// Any goroutine may call Sync, and those that deal in whole segments.
//
// After an error from a method that writes, the log must be closed: the kernel
// may have dropped the bytes, and only Open makes the tail trustworthy again.
package log

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/filecache"
)

const (
	// MaxSegmentSize bounds a segment file. Whoever makes entries starts a new
	// segment well before it.
	MaxSegmentSize = 512 << 20
	// FirstSegment is the number of a new log's segment, and FirstIndex that of its first entry.
	FirstSegment, FirstIndex = 1, 1

	openSegments = 32
)

// ErrDropped is returned for an entry whose segment has been deleted.
var ErrDropped = errors.New("the entry's segment has been deleted")

// Entry is one entry of the Raft log.
type Entry struct {
	Index, Term uint64
	Type        uint8
	Data        []byte
	// StartsSegment asks Write for a new segment. The leader decides it, so all
	// replicas hold an entry at the same Location.
	StartsSegment bool
	// At is filled in by the log.
	At Location
}

// Payload returns the data of an entry that a leader proposed, and nothing for Raft's own.
func (e *Entry) Payload() []byte {
	if e.Type != 0 {
		return nil
	}
	return e.Data
}

// Location is where some bytes lie.
type Location struct {
	Segment uint64
	Offset  int64
}

// Log is an open log.
type Log struct {
	Files
	node   uint64
	logger *slog.Logger

	// Owned by the writer.
	tail   tail
	cold   cold
	marked uint64

	// syncMu is held for a sync, and to change the tail's file.
	syncMu              env.SlowMutex
	syncErr             error
	timeSync            func(time.Duration)
	written, synced     atomic.Uint64 // Indexes.
	unsynced, usualSync atomic.Int64  // Bytes; the second is a moving average.

	first  atomic.Pointer[segmentHeader]
	mapped *filecache.Cache[env.Reader]
	unread atomic.Int64 // Bytes that were written since anything was read.

	suspects chan uint64

	metaMu    env.SlowMutex
	meta      meta
	metaFiles []env.File
}

// Node returns this replica's id in its group.
func (l *Log) Node() uint64 { return l.node }

// FirstIndex returns the index of the oldest entry that is kept.
func (l *Log) FirstIndex() uint64 { return l.first.Load().FirstIndex }

// LastIndex returns the index of the newest entry, or FirstIndex()-1.
func (l *Log) LastIndex() uint64 { return l.tail.nextIndex() - 1 }

// FirstSegment returns the number of the oldest segment that is kept.
func (l *Log) FirstSegment() uint64 { return l.first.Load().Number }

// Segment is a segment file open for reading at the locations of entries.
type Segment = filecache.Handle[env.Reader]

// Segment opens a segment. It stays readable until it is released, even if dropped.
func (l *Log) Segment(number uint64) (*Segment, error) {
	l.unread.Store(0)
	return l.mapped.Get(number)
}

// DropBefore deletes the segments before number. Calls must not overlap.
func (l *Log) DropBefore(number uint64) error {
	oldest := l.FirstSegment()
	if number <= oldest {
		return nil
	}
	first, err := l.header(number)
	if err != nil {
		return err
	}
	if err := l.updateMeta(func(m *meta) { m.FirstSegment = number }); err != nil {
		return err
	}
	l.first.Store(&first)
	for ; oldest < number; oldest++ {
		if err := l.fs.Remove(l.Path(oldest)); err != nil {
			return err
		}
		l.mapped.Forget(oldest)
	}
	return nil
}

// Close closes the files and writes nothing.
func (l *Log) Close() error {
	l.cold.loader.Wait()
	l.mapped.Close()
	var errs []error
	for _, file := range l.metaFiles {
		errs = append(errs, file.Close())
	}
	if l.tail.file != nil {
		errs = append(errs, l.tail.file.Close())
	}
	return errors.Join(errs...)
}
