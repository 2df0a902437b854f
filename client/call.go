package client

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

// callTimeout is above the 2 s after which Apogee takes a resend for a retry.
const callTimeout = 3 * time.Second

// request is anything but a send.
type request struct {
	code   wire.Code
	fields func(*wire.Encoder)
	body   []byte
	// latest takes the place of body, and is read as the request takes its place in the connection.
	latest *atomic.Pointer[[]byte]
	// hold is how long the broker may keep the request before it answers.
	hold time.Duration
	// slaveOK lets a slave answer while the routes show no master.
	slaveOK bool
}

func (r *request) encode(dst []byte, h wire.Header, signer *wire.Signer) []byte {
	h.Code = r.code
	e := signer.Begin(dst, h)
	if r.fields != nil {
		r.fields(&e)
	}
	if r.latest != nil {
		return e.End(*r.latest.Load())
	}
	return e.End(r.body)
}

func (r *request) patience() patience {
	// Apache's broker looks at its held pulls every 5 s, and so answers them late.
	return patience{limit: r.hold + 10*time.Second, stall: callTimeout, held: r.hold > 0}
}

func (*request) finish(*wire.Frame, error) {}

// post sends a request whose reply does not matter.
func (c *conn) post(r request) { _, _ = c.start(&r, r.patience()) }

type awaited struct {
	request
	reply *wire.Frame
	done  chan error
}

func (a *awaited) finish(reply *wire.Frame, err error) {
	if err == nil {
		a.reply, err = keep(reply), refusal(reply)
	}
	a.done <- err
}

// call makes one attempt. A reply comes with a *ServerError unless its code is
// Success, and its memory is the caller's.
func (p *peer) call(ctx context.Context, r request) (*wire.Frame, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	c, err := p.connect()
	if err != nil {
		return nil, err
	}
	a := &awaited{request: r, done: make(chan error, 1)}
	opaque, err := c.start(a, r.patience())
	if err != nil {
		return nil, err
	}
	select {
	case err := <-a.done:
		return a.reply, err
	case <-ctx.Done():
		c.take(opaque)
		return nil, inDoubt(context.Cause(ctx))
	}
}

// call is peer.call for a broker that some route has named. If the broker seems
// to be gone, the routes are refreshed in the background.
func (c *Client) call(ctx context.Context, brokerName string, r request) (*wire.Frame, error) {
	b := c.routes.broker(brokerName)
	switch {
	case b == nil:
		return nil, fmt.Errorf("%.127q is %w: no route names this broker", brokerName, ErrUnavailable)
	case r.slaveOK:
		return b.reader().call(ctx, r)
	default:
		return b.master.call(ctx, r)
	}
}
