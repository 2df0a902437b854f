// Examples shows the Go client at work. Each example is one file, and starts a broker
// of its own unless -nameserver names one.
//
//	go run ./examples send
//	go run ./examples -nameserver 127.0.0.1:9876 ordered
package main

import (
	"context"

	"github.com/apogeemq/apogee/examples/internal/demo"
)

func main() {
	demo.Main(map[string]demo.Example{
		"send": send, "ordered": ordered, "timed": timed, "transaction": transaction,
		"groups": groups, "tags": tags, "tracing": tracing,
	})
}

// collect waits until handlers have reported count things.
func collect[T any](ctx context.Context, reports <-chan T, count int) (all []T, err error) {
	for len(all) < count {
		select {
		case report := <-reports:
			all = append(all, report)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return all, nil
}

// report is the handler's side of collect.
func report[T any](ctx context.Context, reports chan<- T, value T) error {
	select {
	case reports <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
