package client_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/client"
)

func (s *scene) poller(config client.PollerConfig) *client.Poller {
	config.Group, config.Subscriptions, config.Start = sceneGroup, allOrders, client.FromStart()
	p, err := s.connect().NewPoller(s.Context(), config)
	require.NoError(s, err)
	return p
}

// poll returns nothing if nothing comes within the limit.
func (s *scene) poll(p *client.Poller, limit time.Duration) []*client.Delivery {
	ctx, cancel := context.WithTimeout(s.Context(), limit)
	defer cancel()
	messages, err := p.Poll(ctx)
	if err != nil {
		assert.ErrorIs(s, err, context.DeadlineExceeded)
	}
	return messages
}

func TestPollerDefaultsAreKafkas(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(510)
		p := s.poller(client.PollerConfig{})
		require.Equal(s, numbered(0, 500), bodiesOf(s.poll(p, time.Second)))
		time.Sleep(5*time.Minute - time.Second)
		require.Zero(s, s.committed(), "only a poll commits")
		require.Equal(s, numbered(500, 510), bodiesOf(s.poll(p, time.Second)))
		require.EqualValues(s, 500, s.committed(), "what the earlier polls returned")

		require.Empty(s, s.poll(p, 4900*time.Millisecond))
		require.EqualValues(s, 500, s.committed())
		require.Empty(s, s.poll(p, 200*time.Millisecond))
		require.EqualValues(s, 510, s.committed(), "also while a poll waits")

		time.Sleep(5*time.Minute + time.Second)
		require.ErrorIs(s, p.Commit(s.Context()), client.ErrPollIntervalExceeded)
	})
}

func TestASlowPollerLeavesAndComesBack(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(3)
		p := s.poller(client.PollerConfig{MaxPollInterval: 10 * time.Second})
		require.Len(s, s.poll(p, time.Second), 3)
		time.Sleep(11 * time.Second)
		require.Empty(s, p.Assigned())
		err := p.Commit(s.Context())
		require.ErrorIs(s, err, client.ErrPollIntervalExceeded)
		require.ErrorContains(s, err, "lower MaxPollRecords")
		require.Zero(s, s.committed())

		require.Equal(s, numbered(0, 3), bodiesOf(s.poll(p, time.Second)))
		require.Empty(s, s.poll(p, time.Minute), "waiting in a poll is not a gap between polls")
		require.NoError(s, p.Commit(s.Context()))
	})
}

func TestManualCommitAndSeek(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(10)
		p := s.poller(client.PollerConfig{ManualCommit: true, MaxPollRecords: 4})
		q := p.Assigned()[0]
		committed := func() int64 {
			offset, err := p.Committed(s.Context(), q)
			require.NoError(s, err)
			return offset
		}
		batch := s.poll(p, time.Second)
		require.NoError(s, p.CommitMessages(s.Context(), batch[1], batch[0]))
		require.EqualValues(s, 2, committed())
		time.Sleep(time.Minute)
		s.poll(p, time.Second)
		require.EqualValues(s, 2, committed())
		require.NoError(s, p.Commit(s.Context()))
		require.EqualValues(s, 8, committed())

		require.NoError(s, p.Seek(q, 1))
		require.Equal(s, numbered(1, 5), bodiesOf(s.poll(p, time.Second)))
		require.NoError(s, p.Seek(q, 99))
		require.Empty(s, s.poll(p, time.Second))
		require.NoError(s, p.SeekTo(s.Context(), client.FromStart()))
		require.Equal(s, numbered(0, 4), bodiesOf(s.poll(p, time.Second)))
		require.ErrorIs(s, p.Seek(client.Queue{Topic: "other"}, 0), client.ErrNotAssigned)

		require.NoError(s, p.Close(s.Context()))
		require.EqualValues(s, 8, s.committed())
		_, err := p.Poll(s.Context())
		require.ErrorIs(s, err, client.ErrClosed)
	})
}

func TestAFirstCommitOfTheStartIsStored(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		p := s.poller(client.PollerConfig{ManualCommit: true})
		require.NoError(s, p.Commit(s.Context()))
		offset, err := p.Committed(s.Context(), p.Assigned()[0])
		require.NoError(s, err)
		require.Zero(s, offset)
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
				require.Len(s, s.poll(first, time.Second), 10)
				s.send(10)
				second := s.poller(config)
				require.Empty(s, s.poll(second, 2*time.Minute))
				if manual {
					require.NoError(s, first.Commit(s.Context()))
				}
				rest := append(s.poll(first, time.Second), s.poll(second, time.Second)...)
				require.ElementsMatch(s, numbered(10, 20), bodiesOf(rest))
			})
		})
	}
}

func TestClosingAPollerCommitsItsLastBatchAndClosingItsClientDoesNot(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(3)
		h := s.connect()
		p, err := h.NewPoller(s.Context(), client.PollerConfig{Group: sceneGroup, Subscriptions: allOrders})
		require.NoError(s, err)
		require.Len(s, s.poll(p, time.Second), 3)
		require.NoError(s, h.Close())
		require.Error(s, p.Commit(s.Context()))
		require.Zero(s, s.committed())

		p = s.poller(client.PollerConfig{})
		require.Len(s, s.poll(p, time.Second), 3)
		require.NoError(s, p.Close(s.Context()))
		require.EqualValues(s, 3, s.committed())
	})
}
