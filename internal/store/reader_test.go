package store

import (
	"log/slog"
	"math"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/sim/disk"
)

// advisedDisk counts the calls to read ahead in any of its files.
type advisedDisk struct {
	env.FS
	calls *int
}

func (d advisedDisk) Map(name string, limit int64) (env.Reader, error) {
	file, err := d.FS.Map(name, limit)
	return advisedFile{file, d.calls}, err
}

type advisedFile struct {
	env.Reader
	calls *int
}

func (advisedFile) Prefetch([]int64, int)    {}
func (f advisedFile) ReadAhead([]int64, int) { *f.calls++ }

func TestOnlyADenseQueueInAClosedSegmentIsReadAhead(t *testing.T) {
	const dense, sparse, bulk = 0, 1, 2
	calls := 0
	s := openLeader(t, Config{FS: advisedDisk{disk.New(), &calls}, SegmentSize: 1 << 20})
	appendTo := func(queues ...int32) {
		_, err := s.Change(func(d *Draft) error {
			topic, err := d.PutTopic(TopicConfig{Name: "orders", ReadQueues: 3, WriteQueues: 3})
			for _, queue := range queues {
				size := map[int32]int{bulk: 1 << 20}[queue]
				d.Append(topic, queue, &message.Message{Body: make([]byte, size)})
			}
			return err
		})
		must(t, err)
		data := s.Proposal(0, true)
		entries := []log.Entry{{Index: s.log.LastIndex() + 1, Term: 1, Data: data, StartsSegment: s.StartsSegment(data)}}
		must(t, s.log.Write(entries))
		must(t, s.Apply(entries[0]))
	}
	expect := func(what string, queue int32, want bool) {
		t.Helper()
		out := Messages{MaxCount: 2, MaxBytes: math.MaxInt32}
		calls = 0
		_, err := s.Read(&out, s.Queue("orders", queue), 0, nil)
		if must(t, err); out.Count != 2 || calls > 0 != want {
			t.Errorf("%s gave %d messages, and was read ahead %d times", what, out.Count, calls)
		}
	}
	appendTo(dense, dense, sparse, bulk, sparse)
	expect("the active segment", dense, false)
	appendTo(bulk)
	expect("a dense queue", dense, true)
	expect("a sparse queue", sparse, false)
}

// openLeader returns a store whose entries the test must apply itself.
func openLeader(t *testing.T, config Config) *Store {
	config.Dir, config.Clock, config.Log, config.SegmentAge = "/data", time.Now, slog.New(slog.DiscardHandler), time.Hour
	s, err := Open(config)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	s.Lead()
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
