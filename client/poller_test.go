package client_test

import (
	"context"
	"testing"
	"time"

	"github.com/apogeemq/apogee/client"
)

func (s *scene) poller(config client.PollerConfig) *client.Poller {
	config.Group, config.Subscriptions, config.Start = sceneGroup, allOrders, client.FromStart()
	p, err := s.connect().NewPoller(s.Context(), config)
	s.ok(err)
	return p
}

// poll returns nothing if nothing comes within the limit.
func (s *scene) poll(p *client.Poller, limit time.Duration) []*client.Delivery {
	ctx, cancel := context.WithTimeout(s.Context(), limit)
	defer cancel()
	messages, err := p.Poll(ctx)
	if err != nil {
		s.failsWith(err, context.DeadlineExceeded)
	}
	return messages
}

func TestPollerDefaultsAreKafkas(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(510)
		p := s.poller(client.PollerConfig{})
		s.equal(bodiesOf(s.poll(p, time.Second)), numbered(0, 500))
		time.Sleep(5*time.Minute - time.Second)
		s.equal(s.committed(), 0) // Only a poll commits.
		s.equal(bodiesOf(s.poll(p, time.Second)), numbered(500, 510))
		s.equal(s.committed(), 500) // What the earlier polls returned.

		s.equal(len(s.poll(p, 4900*time.Millisecond)), 0)
		s.equal(s.committed(), 500)
		s.equal(len(s.poll(p, 200*time.Millisecond)), 0)
		s.equal(s.committed(), 510) // Also while a poll waits.

		time.Sleep(5*time.Minute + time.Second)
		s.failsWith(p.Commit(s.Context()), client.ErrPollIntervalExceeded)
	})
}

func TestASlowPollerLeavesAndComesBack(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(3)
		p := s.poller(client.PollerConfig{MaxPollInterval: 10 * time.Second})
		s.equal(len(s.poll(p, time.Second)), 3)
		time.Sleep(11 * time.Second)
		s.equal(len(p.Assigned()), 0)
		err := p.Commit(s.Context())
		s.failsWith(err, client.ErrPollIntervalExceeded)
		s.failsSaying(err, "lower MaxPollRecords")
		s.equal(s.committed(), 0)

		s.equal(bodiesOf(s.poll(p, time.Second)), numbered(0, 3))
		s.equal(len(s.poll(p, time.Minute)), 0) // Waiting in a poll is not a gap between polls.
		s.ok(p.Commit(s.Context()))
	})
}

func TestABatchIsBoundedByItsInflatedBodies(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		for range 5 {
			s.sendMessage(client.Message{Topic: sceneTopic, Body: make([]byte, 40<<10)})
		}
		p := s.poller(client.PollerConfig{BufferBytes: 100 << 10})
		s.equal(len(s.poll(p, time.Second)), 3)
		s.equal(len(s.poll(p, time.Second)), 2)
	})
}

func TestManualCommitAndSeek(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(10)
		p := s.poller(client.PollerConfig{ManualCommit: true, MaxPollRecords: 4})
		q := p.Assigned()[0]
		committed := func() int64 {
			offset, err := p.Committed(s.Context(), q)
			s.ok(err)
			return offset
		}
		batch := s.poll(p, time.Second)
		s.ok(p.CommitMessages(s.Context(), batch[1], batch[0]))
		s.equal(committed(), 2)
		time.Sleep(time.Minute)
		s.poll(p, time.Second)
		s.equal(committed(), 2)
		s.ok(p.Commit(s.Context()))
		s.equal(committed(), 8)

		s.ok(p.Seek(q, 1))
		s.equal(bodiesOf(s.poll(p, time.Second)), numbered(1, 5))
		s.ok(p.Seek(q, 99))
		s.equal(len(s.poll(p, time.Second)), 0)
		s.ok(p.SeekTo(s.Context(), client.FromStart()))
		s.equal(bodiesOf(s.poll(p, time.Second)), numbered(0, 4))
		s.failsWith(p.Seek(client.Queue{Topic: "other"}, 0), client.ErrNotAssigned)

		s.ok(p.Close(s.Context()))
		s.equal(s.committed(), 8)
		_, err := p.Poll(s.Context())
		s.failsWith(err, client.ErrClosed)
	})
}

func TestAFirstCommitOfTheStartIsStored(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		p := s.poller(client.PollerConfig{ManualCommit: true})
		s.ok(p.Commit(s.Context()))
		offset, err := p.Committed(s.Context(), p.Assigned()[0])
		s.ok(err)
		s.equal(offset, 0)
	})
}

func TestAPollerKeepsItsBatchsQueuesUntilItsNextPoll(t *testing.T) {
	for name, manual := range map[string]bool{"auto commit": false, "manual commit": true} {
		t.Run(name, func(t *testing.T) {
			playScene(t, 2, func(s *scene) {
				s.send(10)
				config := client.PollerConfig{ManualCommit: manual}
				first := s.poller(config)
				time.Sleep(time.Millisecond)
				s.equal(len(s.poll(first, time.Second)), 10)
				s.send(10)
				second := s.poller(config)
				s.equal(len(s.poll(second, 2*time.Minute)), 0)
				if manual {
					s.ok(first.Commit(s.Context()))
				}
				rest := append(s.poll(first, time.Second), s.poll(second, time.Second)...)
				s.equal(sorted(bodiesOf(rest)), sorted(numbered(10, 20)))
			})
		})
	}
}

func TestClosingAPollerCommitsItsLastBatchAndClosingItsClientDoesNot(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(3)
		h := s.connect()
		p, err := h.NewPoller(s.Context(), client.PollerConfig{Group: sceneGroup, Subscriptions: allOrders})
		s.ok(err)
		s.equal(len(s.poll(p, time.Second)), 3)
		s.ok(h.Close())
		s.failsWith(p.Commit(s.Context()), client.ErrNotAssigned)
		s.equal(s.committed(), 0)

		h = s.connect()
		p, err = h.NewPoller(s.Context(), client.PollerConfig{Group: sceneGroup, Subscriptions: allOrders, MaxPollRecords: 2})
		s.ok(err)
		s.equal(len(s.poll(p, time.Second)), 2)
		s.ok(p.Commit(s.Context()))
		s.ok(h.Close())
		s.equal(s.committed(), 2)

		p = s.poller(client.PollerConfig{})
		s.equal(len(s.poll(p, time.Second)), 1)
		s.ok(p.Close(s.Context()))
		s.equal(s.committed(), 3)
	})
}
