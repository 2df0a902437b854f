package harness

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

const (
	loopback = "127.0.0.1"

	// VIPPortOffset is the distance from a broker's port down to its VIP port.
	VIPPortOffset = 2
)

// FreePorts returns the first of count consecutive free loopback ports. They
// lie below the range that systems use for outgoing connections, so they are
// likely to stay free until the caller binds them.
func FreePorts(ctx context.Context, count int) (int, error) {
	const lowest, span, attempts = 20000, 10000, 100
	for range attempts {
		if first := lowest + rand.IntN(span); areFree(ctx, first, count) {
			return first, nil
		}
	}
	return 0, errors.Join(fmt.Errorf("found no %d free ports in a row", count), ctx.Err())
}

func areFree(ctx context.Context, first, count int) bool {
	for port := first; port < first+count; port++ {
		listener, err := listenLoopback(ctx, port)
		if err != nil || listener.Close() != nil {
			return false
		}
	}
	return true
}

func listenLoopback(ctx context.Context, port int) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", loopbackAddr(port))
}

func loopbackAddr(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }
