package log

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/apogeemq/apogee/internal/env"
)

// A sync is cheapest when it changes none of the file system's own records. So
// the file is allocated ahead of its end, and while syncs are small it is filled
// with zeros, which halves their time. Large ones gain less than the zeros cost.
const (
	minAhead      = 4 << 10
	allocateAhead = 16 << 20
	zeroAhead     = 512 << 10
	smallSync     = 48 << 10
)

// largeEntry is the size at which copying an entry behind its header costs more
// than a write of its own. Smaller ones are gathered up to that size.
const largeEntry = 64 << 10

// The page cache is most of the cost of a large write. It is bypassed while syncs are
// large, once so much has been written without a read that nobody seems to follow.
const (
	largeSync  = 512 << 10
	longUnread = 256 << 20
)

// tail is the segment that takes appends.
type tail struct {
	*segment
	file              env.File
	allocated, zeroed int64
	gathered          []byte // What has yet to be written, up to segment.end.
}

// Write adds entries, which are durable after the next Sync. They replace any
// entries from the same index on.
func (l *Log) Write(entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	if err := l.discardFrom(entries[0].Index); err != nil {
		return err
	}
	for i := range entries {
		e, t := &entries[i], &l.tail
		if e.Index != t.nextIndex() {
			return fmt.Errorf("entry %d cannot follow entry %d", e.Index, l.LastIndex())
		}
		if e.StartsSegment {
			if err := l.roll(); err != nil {
				return err
			}
		}
		if t.end+frameHeaderSize+int64(len(e.Data)) > MaxSegmentSize {
			return fmt.Errorf("entry %d of %d bytes does not fit in segment %d", e.Index, len(e.Data), t.Number)
		}
		t.gathered = appendFrameHeader(t.gathered, e, l.synced.Load(), t.Salt, t.end)
		t.add(e)
		if err := l.addData(e.Data); err != nil {
			return err
		}
	}
	return l.writeOut(nil)
}

func (l *Log) addData(data []byte) error {
	if len(l.tail.gathered)+len(data) >= largeEntry {
		return l.writeOut(data)
	}
	l.tail.gathered = append(l.tail.gathered, data...)
	return nil
}

// Sync makes all that has been written durable. It may run beside the writer.
func (l *Log) Sync() error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	return l.syncLocked()
}

func (l *Log) syncLocked() error {
	index, size := l.written.Load(), l.unsynced.Load()
	if l.syncErr == nil {
		began := time.Now()
		if l.syncErr = l.tail.file.Sync(); l.timeSync != nil {
			l.timeSync(time.Since(began))
		}
	}
	if l.syncErr == nil {
		l.synced.Store(index)
		l.unsynced.Add(-size)
		l.usualSync.Add((size - l.usualSync.Load()) / 8)
	}
	return l.syncErr
}

// TimeSyncs has the time of each sync reported. Call it before the first.
func (l *Log) TimeSyncs(report func(time.Duration)) { l.timeSync = report }

// Written is LastIndex for any goroutine.
func (l *Log) Written() uint64 { return l.written.Load() }

// Unsynced returns how many bytes wait for a sync.
func (l *Log) Unsynced() int64 { return l.unsynced.Load() }

// writeOut writes what is gathered, and after it the rest of the last frame.
func (l *Log) writeOut(rest []byte) error {
	size := int64(len(l.tail.gathered) + len(rest))
	if size == 0 {
		return nil
	}
	usual := l.usualSync.Load()
	zeroFill := len(rest) < smallSync && usual < smallSync
	uncached := l.unread.Add(size) > longUnread && usual >= largeSync && len(rest) >= largeEntry
	if err := l.tail.write(rest, zeroFill, uncached); err != nil {
		return err
	}
	l.written.Store(l.LastIndex())
	l.unsynced.Add(size)
	return nil
}

func (t *tail) write(rest []byte, zeroFill, uncached bool) error {
	gathered, restAt := t.gathered, t.end-int64(len(rest))
	t.gathered = gathered[:0]
	ahead := max(t.end, minAhead) // A small log stays small.
	if t.end > t.allocated {
		size := t.end + min(ahead, allocateAhead)
		if err := t.file.Allocate(t.allocated, size-t.allocated); err != nil && !env.IsFull(err) {
			return err
		}
		t.allocated = size
	}
	if _, err := t.file.WriteAt(gathered, restAt-int64(len(gathered))); err != nil {
		return err
	}
	if uncached {
		return env.WriteUncached(t.file, rest, restAt)
	}
	if len(rest) > 0 {
		if _, err := t.file.WriteAt(rest, restAt); err != nil {
			return err
		}
	}
	if t.end <= t.zeroed || !zeroFill {
		return nil
	}
	t.zeroed = min(t.end+zeroAhead, t.allocated)
	return env.WriteZeros(t.file, t.end, t.zeroed-t.end)
}

// shrink durably ends the file after its last frame.
func (l *Log) shrink() error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	t := &l.tail
	t.allocated, t.zeroed = t.end, t.end
	if err := t.file.Truncate(t.end); err != nil {
		return err
	}
	l.written.Store(l.LastIndex())
	return l.syncLocked()
}

func (l *Log) roll() error {
	t := &l.tail
	if err := l.writeOut(nil); err != nil {
		return err
	}
	if err := l.shrink(); err != nil {
		return err
	}
	last := l.LastIndex()
	s, err := l.createSegment(t.Number+1, last+1, t.term(last))
	if err != nil {
		return err
	}
	if err := l.updateMeta(func(m *meta) { m.LastSegment, m.Synced = s.Number, last }); err != nil {
		return err
	}
	l.cold.keep(t.segment) // Its last entries have yet to be applied.
	return l.setTail(s)
}

func (f Files) createSegment(number, firstIndex, previousTerm uint64) (*segment, error) {
	h := segmentHeader{Group: f.group, Number: number, FirstIndex: firstIndex, PreviousTerm: previousTerm, Salt: rand.Uint32()}
	if err := env.WriteFile(f.fs, f.Path(number), encodeBlock(segmentMagic, h)); err != nil {
		return nil, err
	}
	return newSegment(h), f.fs.SyncDir(f.dir)
}

func (l *Log) setTail(s *segment) error {
	file, err := l.fs.Edit(l.Path(s.Number))
	if err != nil {
		return err
	}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	old := l.tail.file
	l.tail = tail{segment: s, file: file, allocated: s.end, zeroed: s.end, gathered: l.tail.gathered}
	if old != nil {
		return old.Close()
	}
	return nil
}

// discardFrom durably removes the entries from index on, newest first, so that a
// crash cannot revive one behind its replacement.
func (l *Log) discardFrom(index uint64) error {
	if index > l.LastIndex() {
		return nil
	}
	l.marked = 0
	l.cold.forget()
	if err := l.updateMeta(func(m *meta) { m.Synced, m.Discarding = min(m.Synced, index-1), index }); err != nil {
		return err
	}
	for {
		t := &l.tail
		t.cut(max(index, t.FirstIndex))
		if err := l.shrink(); err != nil {
			return err
		}
		if index > t.FirstIndex || t.Number == l.FirstSegment() {
			return l.updateMeta(func(m *meta) { m.Discarding = 0 })
		}
		if err := l.removeEmptyTail(); err != nil {
			return err
		}
	}
}

// removeEmptyTail goes back to the segment before. An empty one was started for
// an entry that is gone, and another entry may take that index.
func (l *Log) removeEmptyTail() error {
	empty := l.tail.Number
	s, err := l.scanClosed(empty-1, nil)
	if err != nil {
		return err
	}
	if err := l.updateMeta(func(m *meta) { m.LastSegment = s.Number }); err != nil {
		return err
	}
	if err := l.setTail(s); err != nil {
		return err
	}
	l.cold.forget()
	l.mapped.Forget(empty)
	return l.fs.Remove(l.Path(empty))
}
