package replica

import (
	"errors"
	"log/slog"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/roster"
)

// storage shows the log to Raft.
type storage struct {
	log     *log.Log
	applied uint64
	roster  *roster.Roster
	// committed is known at the start, from the machine.
	committed uint64
	// recent holds the entries that are written and not yet applied, which Raft
	// asks for again at once.
	recent     []*pb.Entry
	recentSize int
	// waiting says that the last entry which Raft was refused is still in the log.
	waiting bool
}

func (s *storage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	vote := s.log.Vote()
	commit := max(vote.Commit, s.committed, s.applied, s.log.FirstIndex()-1)
	return &pb.HardState{Term: new(vote.Term), Vote: new(vote.For), Commit: new(commit)}, s.confState(), nil
}

func (s *storage) confState() *pb.ConfState {
	voters, learners := s.roster.Votes()
	return &pb.ConfState{Voters: voters, Learners: learners}
}

// saveVote takes a term of 0 for no change.
func (s *storage) saveVote(term, votedFor uint64) error {
	if term == 0 {
		return nil
	}
	vote := s.log.Vote()
	if vote.Term == term && vote.For == votedFor {
		return nil
	}
	return s.log.SaveVote(log.Vote{Term: term, For: votedFor, Commit: vote.Commit})
}

func (s *storage) remember(entries []*pb.Entry) {
	if len(entries) == 0 {
		return
	}
	replaced := func(e *pb.Entry) bool { return e.GetIndex() >= entries[0].GetIndex() }
	s.recent, s.recentSize = append(slices.DeleteFunc(s.recent, replaced), entries...), 0
	for _, e := range s.recent {
		s.recentSize += len(e.GetData())
	}
}

func (s *storage) markApplied(index uint64) {
	s.applied = index
	if len(s.recent) > 0 && s.recent[0].GetIndex() == index {
		s.recentSize -= len(s.recent[0].GetData())
		s.recent[0], s.recent = nil, s.recent[1:]
	}
}

func (s *storage) Entries(low, high, maxSize uint64) ([]*pb.Entry, error) {
	var entries []*pb.Entry
	for index, size := low, uint64(0); index < high; index++ {
		e, err := s.entry(index)
		if err != nil && index > low {
			break
		}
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
	if err := s.reach(index); err != nil {
		return nil, err
	}
	e, err := s.log.Read(index)
	if err != nil {
		return nil, s.forRaft(index, err)
	}
	return &pb.Entry{Index: new(e.Index), Term: new(e.Term), Type: pb.EntryType(e.Type).Enum(), Data: e.Data}, nil
}

func (s *storage) Term(index uint64) (uint64, error) {
	if index > s.log.LastIndex() {
		return 0, raft.ErrUnavailable
	}
	if index+1 != s.log.FirstIndex() {
		if err := s.reach(index + 1); err != nil {
			return 0, err
		}
	}
	term, err := s.log.Term(index)
	return term, s.forRaft(index+1, err)
}

func (s *storage) FirstIndex() (uint64, error) { return s.log.FirstIndex(), nil }

func (s *storage) LastIndex() (uint64, error) { return s.log.LastIndex(), nil }

// Snapshot carries no data. It tells a member where the log now starts, and one
// that lacks that entry fetches a copy of the store.
func (s *storage) Snapshot() (*pb.Snapshot, error) {
	index := s.log.FirstIndex() - 1
	term, err := s.log.Term(index)
	if index == 0 || err != nil || s.waiting {
		s.waiting = false // Raft does not ask for an entry that it knows to be gone.
		return nil, raft.ErrSnapshotTemporarilyUnavailable
	}
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: new(index), Term: new(term), ConfState: s.confState()}}, nil
}

// readFailure carries an error out through Raft, which would answer it with a
// panic of its own that loses the type.
type readFailure struct{ error }

// reach keeps Raft from waiting for the disk on behalf of a member that lags, the
// only one to need entries that are applied. Raft asks again at the next heartbeat.
func (s *storage) reach(index uint64) error {
	if index > s.applied {
		return nil
	}
	return s.forRaft(index, s.log.Warm(index))
}

func (s *storage) forRaft(index uint64, err error) error {
	// That member can also wait for a repair.
	if dropped := errors.Is(err, log.ErrDropped); dropped || err != nil && index <= s.applied {
		s.waiting = !dropped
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
