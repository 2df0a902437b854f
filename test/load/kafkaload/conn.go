package kafkaload

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// The newest versions that name a topic in place of its id. Both are flexible.
	produceVersion = 11
	fetchVersion   = 12

	sizeBytes        = 4
	correlationBytes = 4
)

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID("load"))

// conn is one goroutine's connection. It ends with the context of dial.
type conn struct {
	socket         net.Conn
	replies        *bufio.Reader
	queued         []byte
	frame          []byte
	sent, answered int32
}

func (t *Topic) dial(ctx context.Context) (*conn, error) {
	socket, err := t.access.Dial(ctx, "tcp", t.leader)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { socket.Close() })
	c := &conn{socket: socket, replies: bufio.NewReader(socket)}
	if t.access.AccessKey != "" {
		err = c.logIn(t.access.AccessKey, t.access.SecretKey)
	}
	return c, err
}

func (c *conn) logIn(user, password string) error {
	greeted, admitted := &kmsg.SASLHandshakeResponse{Version: 1}, &kmsg.SASLAuthenticateResponse{Version: 1}
	err := c.call(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}, greeted)
	if err == nil {
		err = c.call(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte("\x00" + user + "\x00" + password)}, admitted)
	}
	return errors.Join(err, kerr.ErrorForCode(greeted.ErrorCode), kerr.ErrorForCode(admitted.ErrorCode))
}

func (c *conn) call(request kmsg.Request, reply kmsg.Response) error {
	if err := errors.Join(c.queue(request), c.flush()); err != nil {
		return err
	}
	return c.receive(reply)
}

// queue lets small requests share a write.
func (c *conn) queue(request kmsg.Request) error {
	const enough = 64 << 10
	// The formatter takes the start of its buffer for the start of the frame.
	c.frame = formatter.AppendRequest(c.frame[:0], request, c.sent)
	c.sent++
	if len(c.queued) == 0 {
		c.queued, c.frame = c.frame, c.queued
	} else {
		c.queued = append(c.queued, c.frame...)
	}
	if len(c.queued) >= enough {
		return c.flush()
	}
	return nil
}

func (c *conn) flush() (err error) {
	if len(c.queued) > 0 {
		_, err = c.socket.Write(c.queued)
		c.queued = c.queued[:0]
	}
	return err
}

// receive decodes the next reply, whose bytes hold until the next call of any method.
func (c *conn) receive(reply kmsg.Response) error {
	var size [sizeBytes]byte
	if _, err := io.ReadFull(c.replies, size[:]); err != nil {
		return err
	}
	length := int(binary.BigEndian.Uint32(size[:]))
	c.frame = slices.Grow(c.frame[:0], length)[:length]
	if _, err := io.ReadFull(c.replies, c.frame); err != nil {
		return err
	}
	header := correlationBytes
	if reply.IsFlexible() {
		header++ // It has no tags.
	}
	if length < header || int32(binary.BigEndian.Uint32(c.frame)) != c.answered {
		return fmt.Errorf("the reply to request %d is missing", c.answered)
	}
	c.answered++
	return reply.ReadFrom(c.frame[header:])
}

func (c *conn) inFlight() int { return int(c.sent - c.answered) }
