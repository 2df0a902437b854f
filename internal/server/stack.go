package server

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// stack undoes the steps of a start, last first.
type stack []func() error

func (s *stack) atStop(stop func() error) { *s = append(*s, stop) }

func (s *stack) atStopDo(stop func()) {
	s.atStop(func() error {
		stop()
		return nil
	})
}

// background runs a loop until the stop reaches it.
func (s *stack) background(loop func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { loop(ctx) })
	s.atStopDo(func() {
		cancel()
		running.Wait()
	})
}

func (s *stack) unwind() error {
	var errs []error
	for _, stop := range slices.Backward(*s) {
		errs = append(errs, stop())
	}
	*s = nil
	return errors.Join(errs...)
}
