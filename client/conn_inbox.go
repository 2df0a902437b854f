package client

import (
	"bytes"
	"io"
	"sync/atomic"

	"github.com/apogeemq/apogee/internal/wire"
)

// inboxSize holds hundreds of replies to sends, and little of one to a pull.
const inboxSize = 32 << 10

// inbox reads a connection's frames. A large one goes straight into memory of its own,
// so fetched messages are not copied, and the connection keeps no large buffer.
type inbox struct {
	socket io.Reader
	// heard notes every sign of life, so that a large reply on a slow link is not taken for silence.
	heard  *atomic.Bool
	stream wire.Stream
	shared []byte
}

func newInbox(socket io.Reader, heard *atomic.Bool) *inbox {
	in := &inbox{socket: socket, heard: heard, shared: make([]byte, inboxSize)}
	in.stream.SetBuffer(in.shared)
	return in
}

// read blocks for the next frame. Its body may be kept, and its fields last until the next call.
func (in *inbox) read(f *wire.Frame) error {
	for {
		need, err := in.stream.Next(f)
		switch {
		case err != nil:
			return err
		case need == 0 && in.stream.Size() > inboxSize:
			in.stream.SetBuffer(in.shared)
			return nil
		case need == 0:
			f.Body = bytes.Clone(f.Body)
			return nil
		case need > in.stream.Size():
			in.stream.SetBuffer(make([]byte, need))
		}
		if _, err := in.stream.Fill(in.socket); err != nil {
			return err
		}
		in.heard.Store(true)
	}
}

// keep returns a frame of an inbox that outlasts the next read.
func keep(f *wire.Frame) *wire.Frame {
	head := *f
	head.Body = nil
	kept := head.Clone()
	kept.Body = f.Body
	return kept
}
