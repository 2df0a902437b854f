package kafkaload

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// The newest versions that name a topic in place of its id. Both are flexible.
	produceVersion = 11
	fetchVersion   = 12

	sizeBytes        = 4
	replyHeaderBytes = 5 // The correlation id, and no tags.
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

func dial(ctx context.Context, addr string) (*conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { socket.Close() })
	return &conn{socket: socket, replies: bufio.NewReader(socket)}, nil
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
	if length < replyHeaderBytes || int32(binary.BigEndian.Uint32(c.frame)) != c.answered {
		return fmt.Errorf("the reply to request %d is missing", c.answered)
	}
	c.answered++
	return reply.ReadFrom(c.frame[replyHeaderBytes:])
}

func (c *conn) inFlight() int { return int(c.sent - c.answered) }
