package log

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/apogeemq/apogee/internal/env"
)

// largeEntry is the size at which copying an entry behind its header costs more
// than a write of its own. Smaller ones are gathered up to that size.
const largeEntry = 64 << 10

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
	direct := l.unread.Add(size) > longUnread && usual >= largeSync && len(rest) >= largeEntry
	if err := l.tail.write(rest, zeroFill, direct); err != nil {
		return err
	}
	l.written.Store(l.LastIndex())
	l.unsynced.Add(size)
	return nil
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
