package server_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	"github.com/apogeemq/apogee/internal/grpcapi/pb"
)

func TestGRPCRepliesCountUntilTheyAreRead(t *testing.T) {
	run(t, func(r *rig) {
		other := r.rpc().subscribed("orders")
		other.send(letter("small"))
		c := r.rpcAt(r.Server.Addresses().GRPC, grpc.WithStaticStreamWindowSize(64<<10))
		// The reply repeats the handle, and the call ends without waiting for it to leave.
		change := changing(strings.Repeat("x", 65<<10), time.Minute)
		for range 2 {
			streams, answered := make([]grpc.ClientStream, 260), 0
			for i := range streams {
				streams[i] = c.open("ChangeInvisibleDuration", change, time.Hour)
				synctest.Wait()
			}
			other.send(letter("small"))
			for _, stream := range streams {
				if stream.RecvMsg(new(pb.ChangeInvisibleDurationResponse)) == nil {
					answered++
				}
			}
			equal(r, "replies whose buffers of 128 KiB fit in 32 MiB", answered, 256)
		}
	})
}

func TestTelemetryOfAClientThatDoesNotReadIsBrokenOff(t *testing.T) {
	run(t, func(r *rig) {
		c := r.rpcAt(r.Server.Addresses().GRPC, grpc.WithStaticStreamWindowSize(64<<10))
		stream, _ := c.settle(publishing())
		const commands = 5000
		for range commands {
			c.must(stream.SendMsg(publishing()))
			synctest.Wait()
		}
		status := c.next(stream).Status
		for read := 1; read < commands && status.Code == pb.Code_OK; read++ {
			status = c.next(stream).Status
		}
		c.is(status, pb.Code_TOO_MANY_REQUESTS, "commands wait")
	})
}
