package client_test

import (
	"context"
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
