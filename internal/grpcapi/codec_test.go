package grpcapi

import (
	"bytes"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/apogeemq/apogee/internal/grpcapi/pb"
)

func encodedSend(t testing.TB, bodies ...[]byte) []byte {
	send := new(pb.SendMessageRequest)
	for _, body := range bodies {
		send.Messages = append(send.Messages, &pb.Message{Topic: &pb.Resource{Name: "orders"}, SystemProperties: &pb.SystemProperties{MessageId: "01AB"}, Body: body})
	}
	data, err := proto.Marshal(send)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Sparing the bodies a copy changes nothing of what protobuf reads, or refuses.
func FuzzDecodeSend(f *testing.F) {
	f.Add(encodedSend(f, []byte("first"), nil, []byte("third")))
	f.Add([]byte("\x0a\x0c" + "\x22\x01a" + "\x0a\x03\x12\x01t" + "\x22\x00" + "\x08\x01")) // Two bodies, and a message as a number.
	f.Add([]byte("\x0a\x08" + "\x22\x01a" + "\x0a\x03\x12\x01\xff"))                        // A topic that is not UTF-8.
	f.Add([]byte("\x0a\x03" + "\x22\x02a"))                                                 // A body that is cut short.
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want pb.SendMessageRequest
		err, wantErr := decodeSend(data, &got), proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, &want)
		if (err == nil) != (wantErr == nil) || err == nil && !proto.Equal(&got, &want) {
			t.Fatalf("got %v, %v\nwant %v, %v", &got, err, &want, wantErr)
		}
	})
}

// spoilingPool overwrites what is given back, as its next user would.
type spoilingPool struct {
	mem.NopBufferPool
	returned int
}

func (p *spoilingPool) Put(buffer *[]byte) {
	clear(*buffer)
	p.returned++
}

func TestASendKeepsAndCountsItsBufferUntilTheCallEnds(t *testing.T) {
	const capacity = 8 << 10
	body, pool := bytes.Repeat([]byte("x"), 2000), new(spoilingPool)
	frame := mem.NewBuffer(new(append(make([]byte, 0, capacity), encodedSend(t, body)...)), pool)
	var send pb.SendMessageRequest
	c := &call{server: newServer(Config{}), request: request{into: &send}}
	if err := newCodec().Unmarshal(mem.BufferSlice{frame}, &c.request); err != nil || c.request.err != nil {
		t.Fatal(err, c.request.err)
	}
	frame.Free() // As gRPC does.

	if !bytes.Equal(send.Messages[0].Body, body) {
		t.Error("the body was given back while the call needs it")
	}
	if err := c.occupy(len(body)); err != nil || c.occupied != capacity {
		t.Errorf("a buffer of %d bytes counts as %d: %v", capacity, c.occupied, err)
	}
	if c.vacate(); pool.returned != 1 || !c.smallBytes.Of("").Take(maxSmallBytes) {
		t.Errorf("the buffer was given back %d times, or still counts", pool.returned)
	}
}
