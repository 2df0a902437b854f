package client_test

import (
	"context"
	"sync"
	"testing"

	"github.com/apogeemq/apogee/client"
)

func TestASendThatWaitsForRoomDoesNotOvertakeAFailedOneOfItsKey(t *testing.T) {
	playStage(t, func(s *stage) {
		a := s.actor()
		s.route(part{name: "a", master: a})
		a.answerSends(ignore)
		c := s.client(client.WithMaxPending(1, 100), client.WithMaxAttempts(1))
		s.ok(c.SendAsync(s.Context(), keyed("k", "first"), func(_ client.Receipt, err error) { s.failsWith(err, client.ErrInDoubt) }))
		var blocked sync.WaitGroup
		blocked.Go(func() { s.failsWith(c.SendAsync(s.Context(), keyed("other", "unrelated"), nil), nil) })
		s.failsWith(c.SendAsync(s.Context(), keyed("k", "second"), nil), client.ErrEarlierFailed)
		blocked.Wait()
		s.ok(c.SendAsync(s.Context(), keyed("k", "later"), nil))
		s.ok(c.Flush(s.Context()))
		var bodies []string
		for _, sent := range s.seen() {
			bodies = append(bodies, sent.body)
		}
		s.equal(bodies, "[first unrelated later]")
	})
}

func TestACallbackCanSendWithoutWaitingForRoom(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		c := s.connect(client.WithMaxPending(2, 100))
		ended, cancel := context.WithCancel(s.Context())
		cancel()
		s.ok(c.SendAsync(s.Context(), note("first"), func(client.Receipt, error) {
			s.failsWith(c.SendAsync(ended, note("fits"), nil), nil)
			err := c.SendAsync(ended, note("does not"), nil)
			s.failsWith(err, context.Canceled)
			s.failsSaying(err, "WithMaxPending")
		}))
		s.ok(c.Flush(s.Context()))
		s.ok(c.Close())
		s.equal(bodiesOf(s.stored(sceneTopic)), "[first fits]")
	})
}
