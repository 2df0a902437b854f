// Package client speaks Remoting to a broker and records each attempt in a
// history. It never retries, and works on sockets as well as in a simulation.
package client

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/wire"
)

// patience ends a wait for a broker that hangs.
const patience = time.Minute

// ErrDisconnected marks a broken connection, after which outcomes are unknown.
// Any other error means that the broker broke the protocol.
var ErrDisconnected = errors.New("disconnected")

// Target is a broker and the history of all that is asked of it.
type Target struct {
	Dial               func(netip.AddrPort) (net.Conn, error)
	NameServer, Broker netip.AddrPort
	History            *history.History
}

// Client is one connection, for one goroutine.
type Client struct {
	target Target
	conn   net.Conn
	stream wire.Stream
	opaque int32
	asked  []history.Message // The half messages of check-backs that came among the replies.
}

// Connect opens a connection to the broker.
func (t Target) Connect() (*Client, error) { return t.connect(t.Broker) }

func (t Target) connect(address netip.AddrPort) (*Client, error) {
	conn, err := t.Dial(address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDisconnected, err)
	}
	c := &Client{target: t, conn: conn}
	c.stream.SetBuffer(make([]byte, 8<<10))
	return c, nil
}

// Close drops the connection.
func (c *Client) Close() error { return c.conn.Close() }

// A Call is a request that has yet to be made.
type Call struct {
	code   wire.Code
	oneWay bool
	fields func(*wire.Encoder)
	body   []byte
	// parse reads the reply, which it may not keep.
	parse func(*wire.Frame, *history.Reply) error

	// The reply ends the first of these. The others ride along, and stay unknown.
	requests []history.Request
}

// OneWay returns the call without a wish for a reply.
func (call Call) OneWay() Call {
	call.oneWay = true
	return call
}

// AppendFrame encodes the call, for a test that wants to mistreat the bytes. It records nothing.
func (call Call) AppendFrame(dst []byte, opaque int32) []byte {
	// Both header encodings get their turn.
	header := wire.Header{Encoding: wire.Encoding(opaque % 2), Code: call.code, Version: wire.Version, Opaque: opaque}
	if call.oneWay {
		header.Flags = wire.FlagOneWay
	}
	e := wire.Begin(dst, header)
	if call.fields != nil {
		call.fields(&e)
	}
	return e.End(call.body)
}

// Result is the answer to a call.
type Result struct {
	history.Reply
	Code wire.Code
}

// Do makes one call.
func (c *Client) Do(call Call) (Result, error) {
	results, err := c.Pipeline(call)
	return results[0], err
}

// Pipeline makes calls without waiting between them. It returns a result for each, also with an error.
func (c *Client) Pipeline(calls ...Call) ([]Result, error) {
	var frames []byte
	ends, first := map[int32]func(history.Reply){}, c.opaque
	for _, call := range calls {
		end := c.record(call.requests)
		if !call.oneWay {
			ends[c.opaque] = end
		}
		frames = call.AppendFrame(frames, c.opaque)
		c.opaque++
	}
	// The broker may stop reading until we have read. A failure shows in reading, too.
	_ = c.conn.SetDeadline(time.Now().Add(patience))
	written := make(chan struct{})
	go func() {
		defer close(written)
		_, _ = c.conn.Write(frames)
	}()
	defer func() { <-written }()

	results := make([]Result, len(calls))
	for len(ends) > 0 {
		var frame wire.Frame
		if err := c.stream.Read(c.conn, &frame); err != nil {
			return results, describeReadError(err)
		}
		if !frame.IsReply() {
			if err := c.notePush(&frame); err != nil {
				return results, err
			}
			continue
		}
		end := ends[frame.Opaque]
		if end == nil {
			return results, fmt.Errorf("a reply to nothing: %+v", frame.Header)
		}
		i := frame.Opaque - first
		reply, err := calls[i].readReply(&frame)
		if err != nil {
			return results, fmt.Errorf("the reply to request %d: %w", calls[i].code, err)
		}
		end(reply)
		delete(ends, frame.Opaque)
		results[i] = Result{reply, frame.Code}
	}
	return results, nil
}

func (c *Client) notePush(frame *wire.Frame) error {
	if frame.Code != wire.CheckTransaction {
		return nil
	}
	var half history.Reply
	err := parseMessages(frame.Body, &half)
	c.asked = append(c.asked, half.Messages...)
	return err
}

func (c *Client) record(requests []history.Request) (endFirst func(history.Reply)) {
	endFirst = func(history.Reply) {}
	for i, request := range requests {
		if end := c.target.History.Begin(request); i == 0 {
			endFirst = end
		}
	}
	return endFirst
}

func describeReadError(err error) error {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return fmt.Errorf("neither a reply nor a hang-up within %v", patience)
	}
	if errors.Is(err, wire.ErrMalformed) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDisconnected, err)
}

// readReply takes every error code as a promise that nothing happened: a broker in doubt must hang up.
func (call Call) readReply(frame *wire.Frame) (reply history.Reply, err error) {
	reply = history.Reply{Outcome: history.Refused, Remark: frame.Remark, Unavailable: frame.Code == wire.ServiceNotAvailable}
	if frame.Code == wire.Success {
		reply.Outcome = history.OK
	}
	if call.parse != nil {
		err = call.parse(frame, &reply)
	}
	return reply, err
}

var errRefused = errors.New("refused")

func refusal(result Result) error {
	return fmt.Errorf("%w with code %d: %s", errRefused, result.Code, result.Remark)
}
