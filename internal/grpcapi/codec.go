package grpcapi

import (
	"slices"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
)

const (
	// maxSendSize leaves room to tell a client by how much its body is too large.
	maxSendSize = broker.MaxBodySize + 1<<20
	// maxRequestSize is for all but sends, and has room for thousands of subscriptions.
	maxRequestSize = 256 << 10
	// maxEntries bounds the messages of a send and the receipts of an acknowledgement.
	maxEntries = 1024

	// The numbers of SendMessageRequest.messages and Message.body.
	messagesField, bodyField = 1, 4
)

// request receives a message. Its err reaches the client as a status, whereas
// an error of the codec would end the call in gRPC's words.
type request struct {
	into proto.Message
	size int
	err  error
	// encoded is kept for a send, whose bodies point into it.
	encoded mem.Buffer
}

// keptBytes is the memory that release gives back.
func (r *request) keptBytes() int {
	if r.encoded == nil {
		return 0
	}
	return cap(r.encoded.ReadOnlyData())
}

func (r *request) release() {
	if r.encoded != nil {
		r.encoded.Free()
	}
}

// codec is protobuf with limits, since a decoded message can take 50 times its size.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(protocodec.Name)} }

// Marshal takes a message, or a buffer that has one.
func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if encoded, isEncoded := v.(mem.Buffer); isEncoded {
		return mem.BufferSlice{encoded}, nil
	}
	return c.CodecV2.Marshal(v)
}

// Unmarshal fills a *request, or a *[]byte that is to be decoded later.
func (codec) Unmarshal(data mem.BufferSlice, v any) error {
	if encoded, isForLater := v.(*[]byte); isForLater {
		*encoded = data.Materialize()
		return nil
	}
	r, buffer := v.(*request), data.MaterializeToBuffer(buffers)
	r.decode(buffer.ReadOnlyData())
	if _, isSend := r.into.(*pb.SendMessageRequest); isSend {
		r.encoded = buffer
	} else {
		buffer.Free()
	}
	return nil
}

func (r *request) decode(data []byte) {
	r.size = len(data)
	send, isSend := r.into.(*pb.SendMessageRequest)
	var malformed error
	switch {
	case len(data) > maxRequestSize && !isSend:
		r.err = refuse(pb.Code_PAYLOAD_TOO_LARGE, "the request has %d bytes and the limit is %d", len(data), maxRequestSize)
	case len(data) > maxEntries && countFields(data) > maxEntries+2: // Beside the entries there may be a topic and a group.
		r.err = refuse(pb.Code_PAYLOAD_TOO_LARGE, "the request has over %d entries, which is the limit; split it", maxEntries)
	case isSend:
		malformed = decodeSend(data, send)
	default:
		malformed = merge(data, r.into)
	}
	if malformed != nil {
		r.err = refuse(pb.Code_BAD_REQUEST, "the request cannot be decoded: %v", malformed)
	}
}

// decodeSend leaves the bodies in data, where protobuf would copy them.
func decodeSend(data []byte, into *pb.SendMessageRequest) error {
	return mergeExcept(data, into, messagesField, func(data []byte) error {
		m := new(pb.Message)
		into.Messages = append(into.Messages, m)
		return mergeExcept(data, m, bodyField, func(body []byte) error {
			m.Body = slices.Clip(body)
			return nil
		})
	})
}

// mergeExcept is merge, but hands each value of one field to take.
func mergeExcept(data []byte, into proto.Message, field protowire.Number, take func(value []byte) error) error {
	for at := 0; at < len(data); {
		number, kind, size := protowire.ConsumeField(data[at:])
		if size < 0 {
			return protowire.ParseError(size)
		}
		if number != field || kind != protowire.BytesType {
			at += size
			continue
		}
		if err := merge(data[:at], into); err != nil {
			return err
		}
		_, _, tagSize := protowire.ConsumeTag(data[at:])
		value, _ := protowire.ConsumeBytes(data[at+tagSize:])
		if err := take(value); err != nil {
			return err
		}
		data, at = data[at+size:], 0
	}
	return merge(data, into)
}

func merge(data []byte, into proto.Message) error {
	if len(data) == 0 {
		return nil
	}
	return proto.UnmarshalOptions{DiscardUnknown: true, Merge: true}.Unmarshal(data, into)
}

// countFields counts the outermost fields, up to the first malformed one.
func countFields(data []byte) (count int) {
	for {
		_, _, size := protowire.ConsumeField(data)
		if size < 0 {
			return count
		}
		data, count = data[size:], count+1
	}
}
