package replica

import (
	"sync"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/nap"
)

// syncer syncs the log on a goroutine of its own, back to back for as long as
// there are writes. It holds Raft's responses until what they speak of is durable.
type syncer struct {
	log     *log.Log
	wake    chan struct{}
	synced  chan struct{}
	running sync.WaitGroup

	mu            sync.Mutex
	waiting, done []*pb.Message
	err           error
}

func startSyncer(l *log.Log) *syncer {
	s := &syncer{log: l, wake: make(chan struct{}, 1), synced: make(chan struct{}, 1)}
	s.running.Go(func() {
		for range s.wake {
			s.syncWaiting()
		}
	})
	return s
}

func (s *syncer) syncWaiting() {
	s.mu.Lock()
	responses := s.waiting
	s.waiting = nil
	s.mu.Unlock()
	if len(responses) == 0 {
		return
	}
	var err error
	if s.log.Unsynced() > 0 {
		err = s.log.Sync()
	}
	s.mu.Lock()
	if s.err = err; err == nil {
		s.done = append(s.done, responses...)
	}
	s.mu.Unlock()
	nap.Wake(s.synced)
}

// hold returns responses through take, once all that has been written is durable.
func (s *syncer) hold(responses []*pb.Message) {
	s.mu.Lock()
	s.waiting = append(s.waiting, responses...)
	s.mu.Unlock()
	nap.Wake(s.wake)
}

func (s *syncer) take() (responses []*pb.Message, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	responses, s.done = s.done, nil
	return responses, s.err
}

func (s *syncer) stop() {
	close(s.wake)
	s.running.Wait()
}
