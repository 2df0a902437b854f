package replica

import (
	"errors"
	"log/slog"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/apogeemq/apogee/internal/log"
)

// storage shows the log to Raft.
type storage struct {
	log     *log.Log
	applied uint64
	vote    log.Vote
	// recent holds the entries that are written and not yet applied, which Raft
	// asks for again at once.
	recent []*pb.Entry
}

func (s *storage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	vote := s.vote
	// The saved commit index lags: it is written only with a vote.
	state := &pb.HardState{Term: new(vote.Term), Vote: new(vote.For), Commit: new(max(vote.Commit, s.applied, s.log.FirstIndex()-1))}
	return state, &pb.ConfState{Voters: []uint64{s.log.Node()}}, nil
}

// saveVote takes a term of 0 for no change.
func (s *storage) saveVote(term, votedFor uint64) error {
	if term == 0 || s.vote.Term == term && s.vote.For == votedFor {
		return nil
	}
	// Only what is applied is sure to be in the log already.
	s.vote = log.Vote{Term: term, For: votedFor, Commit: s.applied}
	return s.log.SaveVote(s.vote)
}

func (s *storage) remember(entries []*pb.Entry) {
	if len(entries) > 0 {
		replaced := func(e *pb.Entry) bool { return e.GetIndex() >= entries[0].GetIndex() }
		s.recent = append(slices.DeleteFunc(s.recent, replaced), entries...)
	}
}

func (s *storage) markApplied(index uint64) {
	s.applied = index
	if len(s.recent) > 0 && s.recent[0].GetIndex() == index {
		s.recent = slices.Delete(s.recent, 0, 1)
	}
}

func (s *storage) Entries(low, high, maxSize uint64) ([]*pb.Entry, error) {
	var entries []*pb.Entry
	for index, size := low, uint64(0); index < high; index++ {
		e, err := s.entry(index)
		if err != nil {
			return nil, err
		}
		if size += uint64(len(e.GetData())); size > maxSize && index > low {
			break
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func (s *storage) entry(index uint64) (*pb.Entry, error) {
	if len(s.recent) > 0 && index >= s.recent[0].GetIndex() {
		return s.recent[index-s.recent[0].GetIndex()], nil
	}
	e, err := s.log.Read(index)
	if err != nil {
		return nil, forRaft(err)
	}
	return &pb.Entry{Index: new(e.Index), Term: new(e.Term), Type: pb.EntryType(e.Type).Enum(), Data: e.Data}, nil
}

func (s *storage) Term(index uint64) (uint64, error) {
	if index > s.log.LastIndex() {
		return 0, raft.ErrUnavailable
	}
	term, err := s.log.Term(index)
	return term, forRaft(err)
}

func (s *storage) FirstIndex() (uint64, error) { return s.log.FirstIndex(), nil }

func (s *storage) LastIndex() (uint64, error) { return s.log.LastIndex(), nil }

// Snapshot is asked for only to catch up a follower, and a lone voter has none.
func (s *storage) Snapshot() (*pb.Snapshot, error) {
	return nil, raft.ErrSnapshotTemporarilyUnavailable
}

// readFailure carries an error out through Raft, which would answer it with a
// panic of its own that loses the type.
type readFailure struct{ error }

func forRaft(err error) error {
	if errors.Is(err, log.ErrDropped) {
		return raft.ErrCompacted
	}
	if err != nil {
		panic(readFailure{err})
	}
	return nil
}

func catchReadFailure(run func() error) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case readFailure:
			err = value.error
		default:
			panic(value)
		}
	}()
	return run()
}

// newRaftLogger keeps Raft's account of elections at debug level. What it finds
// fatal it also panics with.
func newRaftLogger(logger *slog.Logger) raft.Logger {
	return &raft.DefaultLogger{Logger: slog.NewLogLogger(logger.Handler(), slog.LevelDebug)}
}
