package network_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/sim/network"
)

func connect(t *testing.T) (client, server net.Conn) {
	var n network.Network
	l, err := n.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	if _, err := n.Listen("tcp", l.Addr().String()); !errors.Is(err, syscall.EADDRINUSE) {
		t.Fatalf("a second listener gets %v", err)
	}
	if client, err = n.Dial(l.Addr().(*net.TCPAddr).AddrPort()); err != nil {
		t.Fatal(err)
	}
	if server, err = l.Accept(); err != nil {
		t.Fatal(err)
	}
	return client, server
}

func TestAllThatIsWrittenArrivesBeforeTheEnd(t *testing.T) {
	client, server := connect(t)
	sent := bytes.Repeat([]byte("0123456"), network.BufferSize)
	go func() {
		defer client.Close()
		_, _ = client.Write(sent)
	}()
	if got, err := io.ReadAll(server); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("read %d of %d bytes with %v", len(got), len(sent), err)
	}
	if _, err := server.Write(sent); !errors.Is(err, syscall.EPIPE) {
		t.Fatalf("a write to a closed peer gives %v", err)
	}
}

func TestWriterWaitsForAReaderUntilItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := connect(t)
		deadline := time.Now().Add(time.Hour)
		_ = client.SetDeadline(deadline)
		n, err := client.Write(make([]byte, network.BufferSize+1))
		if n != network.BufferSize || !errors.Is(err, os.ErrDeadlineExceeded) || !time.Now().Equal(deadline) {
			t.Fatalf("wrote %d bytes with %v, %v before the deadline", n, err, time.Until(deadline))
		}
	})
}
