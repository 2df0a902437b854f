package server_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/apogeemq/apogee/internal/grpcapi/pb"
)

func beginCall(frames *http2.Framer, stream uint32, method string) {
	var headers bytes.Buffer
	encoder := hpack.NewEncoder(&headers)
	for _, field := range [][2]string{
		{":method", "POST"}, {":scheme", "http"}, {":path", pb.Path(method)}, {":authority", "broker"},
		{"content-type", "application/grpc"}, {"x-mq-client-id", "slow"},
	} {
		_ = encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]})
	}
	_ = frames.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: headers.Bytes(), EndHeaders: true})
}

// rawGRPC also returns what is closed with the connection. The broker may hang up at any point.
func (r *rig) rawGRPC() (frames *http2.Framer, closed <-chan struct{}) {
	socket, done := r.Socket(r.Server.Addresses().GRPC), make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.Copy(io.Discard, socket)
	}()
	_, _ = io.WriteString(socket, http2.ClientPreface)
	frames = http2.NewFramer(socket, nil)
	_ = frames.WriteSettings()
	return frames, done
}

// beginUpload sends a request of size bytes and one more, without that last.
func beginUpload(frames *http2.Framer, stream uint32, method string, size uint32) {
	beginCall(frames, stream, method)
	_ = frames.WriteData(stream, false, binary.BigEndian.AppendUint32([]byte{0}, size+1))
	synctest.Wait() // For the window that it grants.
	piece := make([]byte, 16<<10)
	for range int(size) / len(piece) {
		_ = frames.WriteData(stream, false, piece)
	}
}

// stallUpload follows an unfinished request with a whole one.
func (r *rig) stallUpload(method string) (closed <-chan struct{}) {
	frames, closed := r.rawGRPC()
	beginUpload(frames, 1, method, 4<<20)
	beginCall(frames, 3, "Heartbeat")
	_ = frames.WriteData(3, true, make([]byte, 5))
	synctest.Wait()
	return closed
}

func TestSteadyGRPCUploadsThatOverlapKeepTheirConnection(t *testing.T) {
	run(t, func(r *rig) {
		frames, closed := r.rawGRPC()
		for stream := uint32(1); stream < 50; stream += 2 {
			beginUpload(frames, stream, "SendMessage", 96<<10)
			if stream > 4 {
				_ = frames.WriteData(stream-4, true, []byte{0})
			}
			time.Sleep(2 * time.Second)
		}
		select {
		case <-closed:
			r.Fatal("the broker has hung up")
		default:
		}
	})
}

func TestStalledGRPCUploadsTakeBoundedMemoryForABoundedTime(t *testing.T) {
	run(t, func(r *rig) {
		var uploads []<-chan struct{}
		open := func() (count int) {
			for _, closed := range uploads {
				select {
				case <-closed:
				default:
					count++
				}
			}
			return count
		}
		for i := range 70 {
			uploads = append(uploads, r.stallUpload([]string{"SendMessage", "Telemetry"}[i%2]))
		}
		equal(r, "uploads that fit in 256 MiB beside their first 128 KiB", open(), 66)
		c := r.rpc()
		c.send(letter("small"))

		time.Sleep(31 * time.Second)
		equal(r, "uploads after 31 s", open(), 0)
		for range 3 {
			c.send(letter(strings.Repeat("x", 4<<20)))
		}
		time.Sleep(time.Minute)
		c.send(letter("small"))
	})
}

func TestGRPCCallsRefusedUnreadLeaveTheirConnectionOpen(t *testing.T) {
	run(t, func(r *rig) {
		c := r.rpc()
		telemetry, _ := c.settle(publishing())
		for range 8 {
			c.is(c.with("x-mq-client-id", "").status("SendMessage", letter(strings.Repeat("x", 1<<20))), pb.Code_CLIENT_ID_REQUIRED, "")
		}
		c.send(letter("small"))
		time.Sleep(time.Minute)
		c.must(telemetry.SendMsg(publishing()))
		answer := c.next(telemetry)
		c.is(answer.Status, pb.Code_OK, "")
		equal(r, "topics that the stream keeps", len(answer.GetSettings().GetPublishing().GetTopics()), 0)
	})
}
