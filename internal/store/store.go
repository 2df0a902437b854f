// Package store gives the log's entries their meaning. It is the state machine
// that a replica runs.
//
// Changes take one road. The leader writes them into a Draft, which knows what
// is proposed as well as what is applied, and so can give out offsets and settle
// races at once. The replica turns the draft into a log entry. Apply then makes
// the entry visible to readers, and completes its Commit. Those steps are in
// draft.go, proposal.go, apply.go and commit.go.
//
// The truth is the state and the log after it. Messages stay in the log, and
// are found through one index per segment.
package store

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/filecache"
	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/metrics"
	"github.com/apogeemq/apogee/internal/recordbatch"
	"github.com/apogeemq/apogee/internal/state"
)

// The parts of a data directory.
const (
	logDir   = "log"
	indexDir = "index"
	stateDir = "state"
)

const (
	// MaxSegmentSize leaves the log room for the entries in flight when a segment fills.
	MaxSegmentSize = log.MaxSegmentSize / 4
	openIndexes    = 128
)

// Config says where a store lives and when it starts a new segment.
type Config struct {
	FS      env.FS
	Dir     string
	Clock   env.Clock
	Log     *slog.Logger
	Metrics *metrics.Set

	// ExactClock says that Clock is never wrong, however it jumps.
	ExactClock bool

	SegmentSize int64
	// SegmentAge closes a slow segment, which could otherwise never expire.
	SegmentAge time.Duration
}

// Store is one replica's data.
type Store struct {
	config  Config
	log     *log.Log
	state   *state.DB
	draft   Draft
	keeper  keeper
	trusted atomic.Int64
	arrived atomic.Int64

	topicsChanged chan struct{}
	accountMirror

	decoder *recordbatch.Decoder
	opened  openedBatches

	indexFiles *filecache.Cache[*index.File]
	rebuilding env.SlowMutex
	unindexed  map[uint64]error // Segments that are too damaged to index, and why.

	rescuing, deleting env.SlowMutex
	// writing is held to change the state, which may wait for the disk. Readers do not need it.
	writing     env.SlowMutex
	rescuedUpTo int64 // Changed with rescuing and writing both held.

	failed context.Context
	fail   context.CancelCauseFunc

	// Owned by the goroutine that applies.
	applying applier

	// mu guards what apply shows to readers. It is taken after the draft's lock.
	mu         sync.RWMutex
	topics     map[string]*topic
	topicsByID map[uint32]*topic
	groups     map[string]Group
	awaited    map[string]*watchers // Topics that do not exist yet.
	closed     []Segment            // Oldest first, with consecutive numbers.
	closedSize int64
	active     Segment
	builders   map[uint64]*index.Builder // The active segment's, and those not yet written.
	sequences  map[producerKey]*Sequence // What the active segment adds to the rows.
	pins       map[*Snapshot]bool
	arrivals   [reasons]arrivals
}

// Open opens or creates a store. It shows the state as it was last flushed, until
// a replica has replayed the log into it.
func Open(config Config) (*Store, error) {
	s := &Store{
		config:     config,
		decoder:    recordbatch.NewDecoder(),
		topics:     map[string]*topic{},
		topicsByID: map[uint32]*topic{},
		groups:     map[string]Group{},
		awaited:    map[string]*watchers{},
		builders:   map[uint64]*index.Builder{},
		pins:       map[*Snapshot]bool{},
		rebuilding: env.NewSlowMutex(),
		rescuing:   env.NewSlowMutex(),
		deleting:   env.NewSlowMutex(),
		writing:    env.NewSlowMutex(),
		unindexed:  map[uint64]error{},
	}
	s.topicsChanged = make(chan struct{}, 1)
	s.draft.init(s)
	for i := range s.arrivals {
		s.arrivals[i].soon = make(chan struct{}, 1)
	}
	s.indexFiles = filecache.New(openIndexes, func(segment uint64) (*index.File, error) {
		return index.Open(config.FS, indexPath(config.Dir, segment), index.Identity{Group: s.log.Group(), Segment: segment})
	})

	var err error
	if s.log, err = log.Open(config.FS, filepath.Join(config.Dir, logDir), config.Log); err != nil {
		return nil, err
	}
	s.log.TimeSyncs(config.Metrics.Synced)
	if s.state, err = state.Open(config.FS, filepath.Join(config.Dir, stateDir), config.Log); err != nil {
		return nil, errors.Join(err, s.log.Close())
	}
	s.failed, s.fail = context.WithCancelCause(s.state.Failed())
	if err = s.load(); err == nil {
		err = s.tidy()
	}
	if err != nil {
		return nil, errors.Join(err, s.state.Close(), s.log.Close())
	}
	s.keeper.start(s)
	return s, nil
}

// Log returns the log, for the replica to write.
func (s *Store) Log() *log.Log { return s.log }

// Failed ends when the store cannot go on. Its cause says why.
func (s *Store) Failed() context.Context { return s.failed }

// Close saves the state and closes the files. The replica and all readers must have stopped.
func (s *Store) Close() error {
	s.keeper.stop()
	err := context.Cause(s.failed)
	if err == nil {
		err = s.state.Flush()
	}
	s.indexFiles.Close()
	return errors.Join(err, s.state.Close(), s.log.Close())
}

func (s *Store) row(key state.Key) ([]byte, error) { return s.state.Get(key) }
