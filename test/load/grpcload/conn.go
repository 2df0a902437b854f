package grpcload

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	// window is the Java client's, for the connection and for each call.
	window = 1 << 20
	// These hold in HTTP/2 until a setting says otherwise.
	defaultWindow, frameSize, headerTableSize = 65535, 16 << 10, 4096

	socketBuffer = 64 << 10
	// enoughToWrite keeps a broker from waiting while many calls are encoded.
	enoughToWrite = 16 << 10
)

// conn carries calls as raw HTTP/2 frames. grpc-go would need as much CPU for a call as a
// broker does, and so would be what is measured.
type conn struct {
	socket net.Conn
	framer *http2.Framer

	mu      sync.Mutex
	widened sync.Cond // A window has grown, or a stream has ended.
	out     *bufio.Writer
	block   bytes.Buffer
	encoder *hpack.Encoder
	streams map[uint32]*stream
	nextID  uint32
	flow
	firstCredit int // Of a new stream.
	failure     error
}

// flow is what may still be sent, and what has been read since the broker was last told.
type flow struct{ credit, taken int }

// stream is one call.
type stream struct {
	id uint32
	flow
	// lasts says that the stream stays open, and that only its first reply is awaited.
	lasts    bool
	replies  []byte
	answered bool
	outcome  chan error
}

func newConn(socket net.Conn) (*conn, error) {
	c := &conn{
		socket: socket, out: bufio.NewWriterSize(socket, socketBuffer), streams: map[uint32]*stream{},
		nextID: 1, flow: flow{credit: defaultWindow}, firstCredit: defaultWindow,
	}
	c.widened.L, c.encoder = &c.mu, hpack.NewEncoder(&c.block)
	c.framer = http2.NewFramer(c.out, bufio.NewReaderSize(socket, socketBuffer))
	c.framer.ReadMetaHeaders = hpack.NewDecoder(headerTableSize, nil)
	c.framer.SetReuseFrames()

	_, err := c.out.WriteString(http2.ClientPreface)
	err = errors.Join(err, c.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: window}, http2.Setting{ID: http2.SettingEnablePush}),
		c.framer.WriteWindowUpdate(0, window-defaultWindow))
	go c.readAll()
	return c, err
}

// call sends a request. If it succeeds, the stream has the replies.
func (c *conn) call(ctx context.Context, s *stream, headers []hpack.HeaderField, request []byte) error {
	s.outcome = make(chan error, 1)
	if err := c.send(s, headers, request); err != nil {
		return err
	}
	runtime.Gosched() // Calls that are ready share the write, as in stock clients.
	if err := c.flush(); err != nil {
		return err
	}
	select {
	case err := <-s.outcome:
		return err
	case <-ctx.Done():
		c.mu.Lock()
		defer c.mu.Unlock()
		c.end(s, ctx.Err())
		return cmp.Or(c.framer.WriteRSTStream(s.id, http2.ErrCodeCancel), c.out.Flush(), ctx.Err())
	}
}

func (c *conn) flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.out.Flush()
}

func (c *conn) send(s *stream, headers []hpack.HeaderField, request []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		return c.failure
	}
	s.id, s.credit = c.nextID, c.firstCredit
	c.streams[s.id], c.nextID = s, c.nextID+2

	c.block.Reset()
	for _, field := range headers {
		_ = c.encoder.WriteField(field) // A buffer takes all.
	}
	err := c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: s.id, BlockFragment: c.block.Bytes(), EndHeaders: true})
	for err == nil && len(request) > 0 && !s.answered {
		size := min(len(request), frameSize, c.credit, s.credit)
		if size <= 0 {
			if err = c.out.Flush(); err == nil {
				c.widened.Wait()
			}
			continue
		}
		err = c.framer.WriteData(s.id, size == len(request) && !s.lasts, request[:size])
		request, c.credit, s.credit = request[size:], c.credit-size, s.credit-size
	}
	if err == nil && c.out.Buffered() >= enoughToWrite {
		err = c.out.Flush()
	}
	return err
}

func (c *conn) readAll() {
	var err error
	for err == nil {
		var frame http2.Frame
		if frame, err = c.framer.ReadFrame(); err == nil {
			err = c.take(frame)
		}
	}
	c.socket.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failure = fmt.Errorf("the connection has ended: %w", err)
	for _, s := range c.streams {
		c.end(s, c.failure)
	}
}

func (c *conn) take(frame http2.Frame) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.streams[frame.Header().StreamID] // Nil for the connection's own frames, and after a call is given up.
	switch f := frame.(type) {
	case *http2.DataFrame:
		return c.takeData(s, f)
	case *http2.MetaHeadersFrame:
		if s != nil && f.StreamEnded() {
			c.end(s, statusOf(f))
		}
	case *http2.RSTStreamFrame:
		if s != nil {
			c.end(s, fmt.Errorf("the call was reset: %v", f.ErrCode))
		}
	case *http2.WindowUpdateFrame:
		if f.StreamID == 0 {
			c.credit += int(f.Increment)
		} else if s != nil {
			s.credit += int(f.Increment)
		}
		c.widened.Broadcast()
	case *http2.SettingsFrame:
		if !f.IsAck() {
			return c.takeSettings(f)
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			return cmp.Or(c.framer.WritePing(true, f.Data), c.out.Flush())
		}
	}
	return nil
}

func (c *conn) takeData(s *stream, f *http2.DataFrame) error {
	err := c.makeRoom(0, &c.flow, f)
	if s == nil {
		return err
	}
	if !s.answered {
		s.replies = append(s.replies, f.Data()...)
	}
	if _, _, isWhole := cutMessage(s.replies); s.lasts && isWhole {
		s.answer(nil)
	}
	return cmp.Or(err, c.makeRoom(s.id, &s.flow, f))
}

// makeRoom gives a window back when half of it is used.
func (c *conn) makeRoom(id uint32, of *flow, f *http2.DataFrame) error {
	if of.taken += int(f.Length); of.taken < window/2 {
		return nil
	}
	err := c.framer.WriteWindowUpdate(id, uint32(of.taken))
	of.taken = 0
	return cmp.Or(err, c.out.Flush())
}

func (c *conn) takeSettings(f *http2.SettingsFrame) error {
	if size, isSet := f.Value(http2.SettingInitialWindowSize); isSet {
		for _, s := range c.streams {
			s.credit += int(size) - c.firstCredit
		}
		c.firstCredit = int(size)
		c.widened.Broadcast()
	}
	if size, isSet := f.Value(http2.SettingHeaderTableSize); isSet {
		c.encoder.SetMaxDynamicTableSize(size)
	}
	return cmp.Or(c.framer.WriteSettingsAck(), c.out.Flush())
}

func (c *conn) end(s *stream, err error) {
	delete(c.streams, s.id)
	s.answer(err)
	c.widened.Broadcast()
}

func (s *stream) answer(err error) {
	if !s.answered {
		s.answered = true
		s.outcome <- err
	}
}

// statusOf reads gRPC's own status from a call's last frame.
func statusOf(trailers *http2.MetaHeadersFrame) error {
	for _, field := range trailers.Fields {
		if field.Name == "grpc-status" && field.Value == "0" {
			return nil
		}
	}
	return fmt.Errorf("the call has failed: %v", trailers.Fields)
}
