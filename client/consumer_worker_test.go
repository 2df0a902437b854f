package client_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/client"
)

func TestTheLongestSuspensionOfAQueueHolds(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(3)
		var l ledger
		start := time.Now()
		s.connect().consume(client.ConsumerConfig{Start: client.FromStart()}, func(ctx context.Context, m *client.Delivery) error {
			if time.Since(start) > 5*time.Second {
				return l.handle(ctx, m)
			}
			time.Sleep(time.Duration(m.Offset+1) * time.Second)
			return client.Suspend([]time.Duration{10 * time.Second, time.Minute, 10 * time.Second}[m.Offset], nil)
		})
		s.equal(l.seenAfter(time.Minute), "[]")
		s.equal(sorted(l.seenAfter(10*time.Second)), "[0 1 2]")
	})
}

func TestAHandlersContextEndsAfterAFailureAndAtClose(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(1)
		contexts := make(chan context.Context, 2)
		c := s.connect().consume(client.ConsumerConfig{Start: client.FromStart(), Workers: 1}, func(ctx context.Context, m *client.Delivery) error {
			if s.failsWith(ctx.Err(), nil); m.Retries == 0 {
				defer panic("with a transaction open")
			}
			contexts <- ctx
			return nil
		})
		failed, succeeded := <-contexts, <-contexts
		s.failsWith(context.Cause(failed), client.ErrHandlerPanic)
		s.ok(c.Close(s.Context()))
		synctest.Wait()
		s.failsWith(context.Cause(succeeded), client.ErrClosed)
	})
}

func TestEachHandlerHasItsWholeTimeoutAndNoMore(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(5)
		var l ledger
		config := client.ConsumerConfig{Start: client.FromStart(), Workers: 1, Timeout: 10 * time.Second}
		s.connect().consume(config, func(ctx context.Context, m *client.Delivery) error {
			began := time.Now()
			if m.Offset != 3 || m.Retries > 0 {
				time.Sleep(9 * time.Second)
				s.failsWith(ctx.Err(), nil)
				return l.handle(ctx, m)
			}
			<-ctx.Done()
			s.equal(time.Since(began), config.Timeout)
			return nil
		})
		s.equal(l.seenAfter(2*time.Minute), "[0 1 2 4 3]")
	})
}

// failOffline has one worker fail a backlog while its broker is out of reach, and returns what it tried in a second.
func failOffline(s *scene, backlog int, retried *ledger) (h *host, c *client.Consumer, tried []string) {
	var messages []client.Message
	for _, body := range numbered(0, backlog) {
		messages = append(messages, note(body))
	}
	_, err := s.producer.SendBatch(s.Context(), messages...)
	s.ok(err)
	var failed ledger
	h = s.connect()
	c = h.consume(client.ConsumerConfig{Start: client.FromStart(), Workers: 1}, func(ctx context.Context, m *client.Delivery) error {
		if m.Retries > 0 {
			return retried.handle(ctx, m)
		}
		if m.Offset == 0 {
			h.setCut(true)
		}
		return errors.Join(failed.handle(ctx, m), errHandler)
	})
	return h, c, failed.seenAfter(time.Second)
}

func TestAWorkerGoesOnWhileSoManyFailuresWaitForTheBroker(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		var retried ledger
		h, _, tried := failOffline(s, 530, &retried)
		s.equal(len(tried), 512+1)
		h.setCut(false)
		s.equal(sorted(retried.seenAfter(20*time.Second)), sorted(numbered(0, 530)))
	})
}

func TestAFailedMessageHoldsItsOffsetUntilTheBrokerHasIt(t *testing.T) {
	for _, returns := range []bool{true, false} {
		t.Run(fmt.Sprint("the broker returns: ", returns), func(t *testing.T) {
			playScene(t, 1, func(s *scene) {
				var next ledger
				h, c, tried := failOffline(s, 3, &next)
				s.equal(tried, "[0 1 2]")
				// Close waits for the failures, which give up after 4 s.
				outage, committed := 100*time.Millisecond, 3
				if !returns {
					outage, committed = 3500*time.Millisecond, 0
				}
				time.AfterFunc(outage, func() { h.setCut(false) })
				s.ok(c.Close(s.Context()))
				s.equal(s.committed(), committed)
				s.connect().consume(client.ConsumerConfig{Start: client.FromStart()}, next.handle)
				s.equal(sorted(next.seenAfter(20*time.Second)), "[0 1 2]")
			})
		})
	}
}
