package transport

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/wire"
)

// Answer is the content of a reply.
type Answer struct {
	Code   wire.Code
	Remark string
	Fields func(*wire.Encoder)
	Body   []byte
}

// To returns the encoding of the answer to a request, which is nothing if that is one-way.
func (a Answer) To(request wire.Header, dst []byte) []byte {
	if request.IsOneWay() {
		return dst
	}
	e := wire.Begin(dst, request.Reply(a.Code, a.Remark))
	if a.Fields != nil {
		a.Fields(&e)
	}
	return e.End(a.Body)
}

// Answer replies to a request from within Session.Handle or a task.
func (c *Conn) Answer(request wire.Header, a Answer) {
	if a.Code != wire.Success && !c.MayRefuse(request) {
		c.HangUp()
		return
	}
	c.Reply(func(dst []byte) []byte { return a.To(request, dst) })
}

// JSON returns a successful answer with a compact JSON body, as the Go client needs it.
func JSON(value any) Answer {
	body, err := json.Marshal(value)
	if err == nil && len(body) > wire.MaxFrameSize-1024 {
		err = fmt.Errorf("the answer has %d bytes, more than a client accepts", len(body))
	}
	if err != nil {
		return Answer{Code: wire.SystemError, Remark: err.Error()}
	}
	return Answer{Body: body}
}

// Unsupported is the answer to a request code that a port does not serve.
func Unsupported(code wire.Code, by string) Answer {
	return Answer{Code: wire.NotSupported, Remark: fmt.Sprintf("request code %d is not supported by %s", code, by)}
}

// Refuse answers the first request of a connection that is not let in.
func Refuse(socket net.Conn, reason error) {
	answer := Answer{Code: wire.NoPermission, Remark: reason.Error()}
	if errors.Is(reason, door.ErrFull) {
		answer.Code = wire.SystemBusy
	}
	if request, err := readHeader(socket); err == nil {
		_, _ = socket.Write(answer.To(request, nil)) // Nothing depends on its arrival.
	}
}

// readHeader leaves the body unread, however large it is.
func readHeader(socket io.Reader) (wire.Header, error) {
	const prefixSize, maxHeaderSize = 8, 48 << 10
	prefix := make([]byte, prefixSize)
	if _, err := io.ReadFull(socket, prefix); err != nil {
		return wire.Header{}, err
	}
	size := binary.BigEndian.Uint32(prefix[wire.LengthSize:]) & (1<<24 - 1)
	if size > maxHeaderSize {
		return wire.Header{}, wire.ErrMalformed
	}
	bare := make([]byte, prefixSize+size)
	copy(bare, prefix)
	binary.BigEndian.PutUint32(bare, uint32(len(bare)-wire.LengthSize))
	var frame wire.Frame
	_, err := io.ReadFull(socket, bare[prefixSize:])
	if err == nil {
		err = frame.Decode(bare)
	}
	return frame.Header, err
}
