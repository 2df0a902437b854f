package transport

import (
	"encoding/json"
	"fmt"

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
	if doubted := c.unrefusable.Load(); doubted != nil && doubted.Opaque == request.Opaque && a.Code != wire.Success && !request.IsOneWay() {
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
