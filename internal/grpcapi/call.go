package grpcapi

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
)

// lastWords is how long a connection that must close stays open for the reason to leave.
const lastWords = 100 * time.Millisecond

// call is one RPC of a caller who has been admitted.
type call struct {
	*server
	stream grpc.ServerStream
	ctx    context.Context
	conn   *connection
	client *client

	caller            *auth.Caller
	tenant, namespace string
	// topic and group are the full names that the call's need has checked.
	topic, group string

	request request
	// occupied is its part of the bytes in flight.
	occupied int64
	replied  bool
}

// serve admits a call before any of its request is read.
func (s *server) serve(stream grpc.ServerStream, handle func(*call) error) (err error) {
	c := &call{server: s, stream: stream, ctx: stream.Context()}
	c.conn = connectionOf(c.ctx)
	if c.client, err = c.enter(); err != nil {
		return c.fail(err)
	}
	defer c.client.leave()
	if err := c.admit(); err != nil {
		if errors.Is(err, door.ErrFull) {
			time.AfterFunc(lastWords, func() { c.conn.Close() })
		}
		return c.fail(err)
	}
	defer c.vacate()
	return handle(c)
}

func (c *call) admit() (err error) {
	if c.caller, err = c.authenticate(); err != nil {
		return err
	}
	if err := c.Broker.Allow(c.caller, auth.AnyAccount); err != nil {
		return err
	}
	c.tenant, c.namespace = c.Broker.Accounts().TenantOf(c.caller), header(c.ctx, headerNamespace)
	if c.conn.payer.Load() == nil {
		c.conn.payer.CompareAndSwap(nil, c.bytesInFlight.Of(c.tenant))
	}
	return c.conn.Identify(c.tenant)
}

// fail answers any of the service's calls, since each reply has its status in field 1.
func (c *call) fail(err error) error {
	return c.stream.SendMsg(&pb.HeartbeatResponse{Status: c.status(err)})
}

// answer reads the one request of a call and, if its need is met, has it handled.
// The handler's error is sent as a status.
func (c *call) answer(into proto.Message, need, handle func() error) error {
	r := &c.request
	r.into = into
	if err := c.conn.readRequest(c.stream, r); err != nil {
		return err
	}
	if r.err != nil {
		return c.fail(r.err)
	}
	err := c.occupy(r.size)
	if err == nil {
		err = need()
	}
	if err == nil {
		err = handle()
	}
	if change, isChange := into.(*pb.ChangeInvisibleDurationRequest); isChange && err != nil {
		// Clients replace their handle with the reply's, whatever its status.
		return c.reply(&pb.ChangeInvisibleDurationResponse{Status: c.status(err), ReceiptHandle: change.ReceiptHandle})
	}
	if err != nil {
		return c.fail(err)
	}
	return nil
}
