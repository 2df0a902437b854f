package client

import (
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"
)

// parallelCalls bounds the requests that one step has in flight.
const parallelCalls = 64

// eachAtOnce calls do for any number of items, many side by side, and returns the first error.
func eachAtOnce[T any](items []T, do func(T) error) error {
	var calls errgroup.Group
	calls.SetLimit(parallelCalls)
	for _, item := range items {
		calls.Go(func() error { return do(item) })
	}
	return calls.Wait()
}

// allAtOnce is for a few items of which none may hold up another. It returns every error.
func allAtOnce[T any](items []T, do func(T) error) error {
	errs := make([]error, len(items))
	var all sync.WaitGroup
	for i, item := range items {
		all.Go(func() { errs[i] = do(item) })
	}
	all.Wait()
	return errors.Join(errs...)
}
