package door_test

import (
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/door"
)

// BenchmarkClearText shows what a door adds to a write and a read of 1 KiB on loopback.
func BenchmarkClearText(b *testing.B) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	keeper, err := door.NewKeeper(door.Config{Closed: func() bool { return false }, Log: slog.New(slog.DiscardHandler)})
	must(err)
	for _, name := range []string{"bare", "guarded"} {
		b.Run(name, func(b *testing.B) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			must(err)
			if name == "guarded" {
				listener = keeper.Guard(listener, door.Port{Room: door.NewRoom("connections", 1), Silence: time.Minute})
			}
			defer listener.Close()
			client, err := net.Dial("tcp", listener.Addr().String())
			must(err)
			defer client.Close()
			message := make([]byte, 1<<10)
			_, err = client.Write(message)
			must(err)
			served, err := listener.Accept()
			must(err)
			defer served.Close()
			// A server always waits for the next client, which has each write wake the poller.
			go listener.Accept() //nolint:errcheck // It ends with the listener.
			b.ReportAllocs()
			for b.Loop() {
				_, err = io.ReadFull(served, message)
				must(err)
				_, err = client.Write(message)
				must(err)
			}
		})
	}
}
