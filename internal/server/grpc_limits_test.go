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

// stallUpload sends all but the end of a request of 4 MiB and then a whole heartbeat.
// It returns what is closed with its connection.
func (r *rig) stallUpload(method string) (closed <-chan struct{}) {
	socket, done := r.socket(r.server.Addresses().GRPC), make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.Copy(io.Discard, socket)
	}()
	// The broker may hang up at any point.
	_, _ = io.WriteString(socket, http2.ClientPreface)
	frames := http2.NewFramer(socket, nil)
	_ = frames.WriteSettings()
	beginCall(frames, 1, method)
	_ = frames.WriteData(1, false, binary.BigEndian.AppendUint32([]byte{0}, 4<<20+1))
	synctest.Wait() // For the window that it grants.
	piece := make([]byte, 16<<10)
	for range 256 {
		_ = frames.WriteData(1, false, piece)
	}
	beginCall(frames, 3, "Heartbeat")
	_ = frames.WriteData(3, true, make([]byte, 5))
	synctest.Wait()
	return done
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
