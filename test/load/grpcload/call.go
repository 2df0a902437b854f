package grpcload

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"golang.org/x/net/http2/hpack"
	"google.golang.org/protobuf/proto"

	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/test/load"
)

const (
	// prefixSize is a flag and a length, which come before each message.
	prefixSize = 5
	// callPatience outlasts a poll, and the queue of a broker that is overloaded.
	callPatience = 30 * time.Second
)

// headers are those that the Java client sends with every call.
func (t Target) headers() []hpack.HeaderField {
	scheme, date := "http", time.Now().UTC().Format("20060102T150405Z")
	if t.TLS != nil {
		scheme = "https"
	}
	headers := []hpack.HeaderField{
		{Name: ":authority", Value: t.Address}, {Name: ":method", Value: "POST"}, {Name: ":scheme", Value: scheme},
		{Name: "content-type", Value: "application/grpc"}, {Name: "te", Value: "trailers"},
		{Name: "user-agent", Value: "grpc-java-netty"}, {Name: "grpc-accept-encoding", Value: "gzip"},
		{Name: "x-mq-language", Value: "JAVA"}, {Name: "x-mq-protocol", Value: "v2"}, {Name: "x-mq-client-version", Value: clientVersion},
		{Name: "x-mq-client-id", Value: "load@" + load.Key()}, {Name: "x-mq-namespace"}, {Name: "x-mq-date-time", Value: date},
	}
	if t.AccessKey != "" {
		mac := hmac.New(sha1.New, []byte(t.SecretKey))
		mac.Write([]byte(date))
		signature := fmt.Sprintf("MQv2-HMAC-SHA1 Credential=%s, SignedHeaders=x-mq-date-time, Signature=%X", t.AccessKey, mac.Sum(nil))
		headers = append(headers, hpack.HeaderField{Name: "authorization", Value: signature})
	}
	return headers
}

// scratch is the memory of one call, which a later one uses again.
type scratch struct {
	headers          []hpack.HeaderField
	request, replies []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// exchange makes a call, and hands each of its encoded replies to take. Telemetry stays open after its first.
func (c *Client) exchange(ctx context.Context, method string, request proto.Message, take func([]byte) error) (err error) {
	own := scratches.Get().(*scratch)
	s := &stream{lasts: method == "Telemetry", replies: own.replies[:0]}

	own.headers = append(append(own.headers[:0], hpack.HeaderField{Name: ":path", Value: pb.Path(method)}), c.headers...)
	own.headers = append(own.headers, hpack.HeaderField{Name: "x-mq-request-id", Value: load.Key() + load.Key()})
	if !s.lasts {
		// Clients state the time that is left, so it differs from call to call.
		left := callPatience.Microseconds() - time.Now().UnixMicro()%1000
		own.headers = append(own.headers, hpack.HeaderField{Name: "grpc-timeout", Value: strconv.FormatInt(left, 10) + "u"})
	}
	if own.request, err = (proto.MarshalOptions{}).MarshalAppend(append(own.request[:0], make([]byte, prefixSize)...), request); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(own.request[1:], uint32(len(own.request)-prefixSize))

	if err := c.conn.call(ctx, s, own.headers, own.request); err != nil {
		return err
	}
	if !s.lasts {
		own.replies = s.replies
		defer scratches.Put(own)
	}
	for rest := s.replies; ; {
		reply, after, isWhole := cutMessage(rest)
		if !isWhole {
			return errors.New("the call has ended without a whole reply")
		}
		if err := take(reply); err != nil || len(after) == 0 || s.lasts {
			return err
		}
		rest = after
	}
}

func cutMessage(data []byte) (message, rest []byte, isWhole bool) {
	if len(data) < prefixSize {
		return nil, nil, false
	}
	end := prefixSize + int(binary.BigEndian.Uint32(data[1:]))
	if len(data) < end {
		return nil, nil, false
	}
	return data[prefixSize:end], data[end:], true
}

// reply is any but a receive's.
type reply interface {
	proto.Message
	GetStatus() *pb.Status
}

func (c *Client) call(ctx context.Context, method string, request proto.Message, into reply) error {
	if err := c.exchange(ctx, method, request, func(data []byte) error { return proto.Unmarshal(data, into) }); err != nil {
		return err
	}
	return outcome(into.GetStatus())
}

func outcome(status *pb.Status) error {
	if status.GetCode() != pb.Code_OK {
		return load.Refusal{Code: int(status.GetCode()), Remark: status.GetMessage()}
	}
	return nil
}
