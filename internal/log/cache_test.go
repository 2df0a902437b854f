package log_test

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/sim/disk"
)

// sink forgets writes, and notes the direct ones.
type sink struct {
	env.FS
	uncached bool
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

func TestOnlyALongUnreadFloodBypassesThePageCache(t *testing.T) {
	s := &sink{FS: disk.New()}
	l, err := log.Open(s, dir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	data := make([]byte, 4<<20)
	expect := func(uncached bool, when string, count, size int) {
		t.Helper()
		for range count {
			s.uncached = false
			index := l.LastIndex() + 1
			entry := log.Entry{Index: index, Term: 1, Data: data[:size], StartsSegment: index%100 == 0}
			if err := errors.Join(l.Write([]log.Entry{entry}), l.Sync()); err != nil {
				t.Fatal(err)
			}
		}
		if s.uncached != uncached {
			t.Fatalf("%s, uncached is %v", when, s.uncached)
		}
	}
	expect(false, "at the start of a flood", 125, len(data))
	expect(true, "later in it", 10, len(data))
	expect(true, "with syncs as large as pipelined senders make them", 60, 128<<10)
	expect(false, "with small syncs", 30, 16<<10)
	expect(false, "with one larger among them", 1, 128<<10)
	expect(true, "with large ones again", 3, len(data))
	segment, err := l.Segment(log.FirstSegment)
	if err != nil {
		t.Fatal(err)
	}
	segment.Release()
	expect(false, "after a read", 1, len(data))
}
