package transport

import (
	"errors"
	"io"
	"log/slog"
	"net/netip"
	"testing"
	"testing/synctest"

	"github.com/apogeemq/apogee/internal/sim/network"
	"github.com/apogeemq/apogee/internal/wire"
)

type lostCommit struct{}

func (lostCommit) Then(f func(error)) { f(errors.New("the lead was lost")) }

// holder holds a pull until it is stopped, and loses the commit of anything else.
type holder struct {
	conn *Conn
	held wire.Header
}

func (h *holder) Handle(f *wire.Frame) {
	if f.Code == wire.PullMessage {
		h.held = f.Header
		return
	}
	h.conn.ReplyAfter(lostCommit{}, func(dst []byte) []byte { return Answer{}.To(f.Header, dst) })
}

func (h *holder) Stop()  { h.conn.Answer(h.held, Answer{Code: wire.ServiceNotAvailable}) }
func (h *holder) Close() {}

func TestALostCommitHangsUpAfterAnsweringHeldRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loopback network.Network
		address := netip.MustParseAddrPort("127.0.0.1:10911")
		listener, err := loopback.Listen("tcp", address.String())
		if err != nil {
			t.Fatal(err)
		}
		server := NewServer(func(string) {}, slog.New(slog.DiscardHandler))
		defer server.Stop()
		server.Serve(listener, func(c *Conn) Session { return &holder{conn: c} })
		client, err := loopback.Dial(address)
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()

		for opaque, code := range []wire.Code{wire.PullMessage, wire.SendMessage} {
			request := wire.Begin(nil, wire.Header{Code: code, Opaque: int32(opaque)})
			if _, err := client.Write(request.End(nil)); err != nil {
				t.Fatal(err)
			}
		}
		var stream wire.Stream
		var reply wire.Frame
		if err := stream.Read(client, &reply); err != nil || reply.Opaque != 0 || reply.Code != wire.ServiceNotAvailable {
			t.Fatalf("the first reply is %+v with %v", reply.Header, err)
		}
		if err := stream.Read(client, &reply); !errors.Is(err, io.EOF) {
			t.Fatalf("then comes %+v with %v", reply.Header, err)
		}
		if untaken := server.output.Load(); untaken != 0 {
			t.Errorf("the server still counts %d bytes of replies", untaken)
		}
	})
}
