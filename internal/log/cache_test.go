package log_test

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/sim/disk"
)

// sink forgets writes, and notes the direct ones and what is dropped from the page cache.
type sink struct {
	env.FS
	uncached bool
	dropped  int64
}

type sinkFile struct {
	env.File
	sink *sink
}

func (s *sink) Edit(name string) (env.File, error) {
	file, err := s.FS.Edit(name)
	return sinkFile{file, s}, err
}

func (f sinkFile) WriteAt(p []byte, _ int64) (int, error) { return len(p), nil }

func (f sinkFile) WriteDirect(p []byte, _ int64) (int, error) {
	f.sink.uncached = true
	return len(p), nil
}

func (f sinkFile) Uncache(_, size int64) { f.sink.dropped += size }

func openSink(t *testing.T) (*sink, *log.Log) {
	t.Helper()
	s := &sink{FS: disk.New()}
	l, err := log.Open(s, dir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return s, l
}

func syncEntry(t *testing.T, l *log.Log, data []byte) {
	t.Helper()
	if err := errors.Join(l.Write([]log.Entry{{Index: l.LastIndex() + 1, Term: 1, Data: data}}), l.Sync()); err != nil {
		t.Fatal(err)
	}
}

func readOnce(t *testing.T, l *log.Log) {
	t.Helper()
	segment, err := l.Segment(log.FirstSegment)
	if err != nil {
		t.Fatal(err)
	}
	segment.Release()
}

func TestSmallSyncsLeaveThePageCacheOnlyWhileNobodyReads(t *testing.T) {
	s, l := openSink(t)
	data := make([]byte, 128<<10)
	droppedOf := func(mebibytes int) int64 {
		s.dropped = 0
		for range mebibytes << 20 / len(data) {
			syncEntry(t, l, data)
		}
		return s.dropped >> 20
	}
	atFirst, _, later := droppedOf(250), droppedOf(10), droppedOf(16)
	readOnce(t, l)
	if afterRead := droppedOf(16); atFirst != 0 || later != 16 || afterRead != 0 {
		t.Fatalf("it dropped %d MiB at the start of a flood, %d of 16 later in it, and %d after a read", atFirst, later, afterRead)
	}
}

func TestOnlyALongUnreadFloodBypassesThePageCache(t *testing.T) {
	s, l := openSink(t)
	data := make([]byte, 4<<20)
	expect := func(uncached bool, when string, count, size int) {
		t.Helper()
		for range count {
			s.uncached = false
			syncEntry(t, l, data[:size])
		}
		if s.uncached != uncached {
			t.Fatalf("%s, uncached is %v", when, s.uncached)
		}
	}
	expect(false, "at the start of a flood", 60, len(data))
	expect(true, "later in it", 10, len(data))
	expect(false, "with small syncs", 30, 128<<10)
	expect(true, "with large ones again", 3, len(data))
	readOnce(t, l)
	expect(false, "after a read", 1, len(data))
}
