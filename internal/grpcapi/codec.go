package grpcapi

import (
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
)

// request receives a message. Its err reaches the client as a status, whereas
// an error of the codec would end the call in gRPC's words.
type request struct {
	into proto.Message
	size int
	err  error
}

// codec is protobuf with limits, since a decoded message can take 50 times its size.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(protocodec.Name)} }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if p, isParcel := v.(*parcel); isParcel {
		return mem.BufferSlice{mem.NewBuffer(p.data, p)}, nil
	}
	return c.CodecV2.Marshal(v)
}

func (codec) Unmarshal(data mem.BufferSlice, v any) error {
	if encoded, isForLater := v.(*[]byte); isForLater {
		*encoded = data.Materialize()
		return nil
	}
	buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	v.(*request).decode(buffer.ReadOnlyData())
	return nil
}

func (r *request) decode(data []byte) {
	r.size = len(data)
	_, isSend := r.into.(*pb.SendMessageRequest)
	switch {
	case len(data) > maxRequestSize && !isSend:
		r.err = refuse(pb.Code_PAYLOAD_TOO_LARGE, "the request has %d bytes and the limit is %d", len(data), maxRequestSize)
	case len(data) > maxEntries && countFields(data) > maxEntries+2: // Beside the entries there may be a topic and a group.
		r.err = refuse(pb.Code_PAYLOAD_TOO_LARGE, "the request has over %d entries, which is the limit; split it", maxEntries)
	default:
		if err := (proto.UnmarshalOptions{DiscardUnknown: true, Merge: true}).Unmarshal(data, r.into); err != nil {
			r.err = refuse(pb.Code_BAD_REQUEST, "the request cannot be decoded: %v", err)
		}
	}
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
