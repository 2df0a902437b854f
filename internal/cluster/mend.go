package cluster

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/apogeemq/apogee/internal/frame"
)

// mendPause spares the disk while a segment that cannot be mended is being read.
const mendPause = 5 * time.Second

// keepMending repairs damaged segments from the other members' copies.
func (t *Tenure) keepMending() {
	suspects := map[uint64]bool{}
	var retry <-chan time.Time
	for {
		select {
		case <-t.ctx.Done():
			return
		case number := <-t.store.Log().Suspects():
			if suspects[number] = true; retry != nil {
				continue
			}
		case <-retry:
		}
		for number := range suspects {
			if t.mend(number) {
				delete(suspects, number)
			}
		}
		if retry = nil; len(suspects) > 0 {
			retry = time.After(mendPause)
		}
	}
}

// mend reports whether there is nothing more to try.
func (t *Tenure) mend(number uint64) (done bool) {
	n := t.node
	var peers []func() (io.ReadCloser, error)
	for _, m := range n.View().Members {
		if m.ID != n.View().Self.ID {
			peers = append(peers, func() (io.ReadCloser, error) { return t.openSegment(m, number) })
		}
	}
	if len(peers) == 0 {
		return true
	}
	mended, err := t.store.Mend(number, peers...)
	if mended {
		n.log.Warn("a damaged segment has been mended from a peer", "segment", t.store.Log().Path(number))
	} else if err != nil && t.ctx.Err() == nil {
		n.log.Error("a damaged segment cannot be mended yet", "error", err)
	}
	return err == nil
}

type segmentStream struct {
	patientConn
	forget func() bool
}

func (s segmentStream) Close() error {
	s.forget()
	return s.Conn.Close()
}

func (t *Tenure) openSegment(from Member, number uint64) (io.ReadCloser, error) {
	conn, err := t.node.Dial(t.ctx, from, serviceSegment)
	if err != nil {
		return nil, err
	}
	stream := segmentStream{patientConn{conn}, context.AfterFunc(t.ctx, func() { conn.Close() })}
	if err := frame.WriteJSON(stream, number); err != nil {
		stream.Close()
		return nil, err
	}
	return stream, nil
}

// serveSegment sends nothing if it does not have the segment closed.
func (t *Tenure) serveSegment(conn net.Conn, _ *hello) {
	var number uint64
	if stream := (patientConn{conn}); frame.ReadJSON(stream, maxHelloSize, &number) == nil {
		_ = t.store.SendSegment(stream, number)
	}
}
