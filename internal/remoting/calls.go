package remoting

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	callTimeout = 10 * time.Second
	maxCalls    = 4096
)

var (
	errCallTimeout = fmt.Errorf("%w: it did not answer within %v", broker.ErrOffline, callTimeout)
	errCongested   = fmt.Errorf("%w: it has stopped reading or answering", broker.ErrOffline)
)

// calls are the broker's own requests to a client.
type calls struct {
	opaque atomic.Int32

	mu      sync.Mutex
	waiting map[int32]call
	closed  bool
}

type call struct {
	done    func(reply *wire.Frame, err error)
	timeout *time.Timer
}

// tell sends a one-way request from any goroutine, unless the client has stopped reading.
func (s *session) tell(code wire.Code, body []byte, fields func(*wire.Encoder)) (sent bool) {
	return s.request(wire.Header{Code: code, Opaque: s.calls.opaque.Add(1), Flags: wire.FlagOneWay}, body, fields)
}

// ask is tell for a request that succeeds or fails. It calls done once, and does not block.
func (s *session) ask(code wire.Code, body []byte, fields func(*wire.Encoder), done func(error)) {
	s.call(code, body, fields, func(reply *wire.Frame, err error) {
		if err == nil {
			err = replyError(reply)
		}
		done(err)
	})
}

// call is ask for the reply itself, which done may not keep.
func (s *session) call(code wire.Code, body []byte, fields func(*wire.Encoder), done func(*wire.Frame, error)) {
	opaque := s.calls.opaque.Add(1)
	if !s.calls.add(opaque, done) {
		done(nil, errCongested)
	} else if !s.request(wire.Header{Code: code, Opaque: opaque}, body, fields) {
		s.calls.finish(opaque, nil, errCongested)
	}
}

func (s *session) request(header wire.Header, body []byte, fields func(*wire.Encoder)) bool {
	if s.conn.Congested() {
		return false
	}
	header.Version = wire.Version
	s.conn.Send(func(dst []byte) []byte {
		e := wire.Begin(dst, header)
		fields(&e)
		return e.End(body)
	})
	return true
}

func (c *calls) add(opaque int32, done func(*wire.Frame, error)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || len(c.waiting) >= maxCalls {
		return false
	}
	if c.waiting == nil {
		c.waiting = map[int32]call{}
	}
	c.waiting[opaque] = call{done, time.AfterFunc(callTimeout, func() { c.finish(opaque, nil, errCallTimeout) })}
	return true
}

func (c *calls) finish(opaque int32, reply *wire.Frame, err error) {
	c.mu.Lock()
	waiter, found := c.waiting[opaque]
	delete(c.waiting, opaque)
	c.mu.Unlock()
	if found {
		waiter.timeout.Stop()
		waiter.done(reply, err)
	}
}

func (c *calls) close() {
	c.mu.Lock()
	c.closed = true
	opaques := slices.Collect(maps.Keys(c.waiting))
	c.mu.Unlock()
	for _, opaque := range opaques {
		c.finish(opaque, nil, broker.ErrOffline)
	}
}

func replyError(reply *wire.Frame) error {
	if reply.Code == wire.Success {
		return nil
	}
	return fmt.Errorf("%w: it answered with code %d: %.200q", broker.ErrOffline, reply.Code, reply.Remark)
}
