package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/frame"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/replica"
	"github.com/apogeemq/apogee/internal/roster"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	copyBuffer = 256 << 10
	// pinGrace keeps the segments for a member that has its copy and is starting.
	pinGrace = 10 * time.Second
)

// A copy is a replica.Point and then what store.Snapshot sends. It serves a member
// that joins or has fallen behind, and a backup.
type copyRequest struct {
	Has     store.Span
	AtLeast uint64
}

func (t *Tenure) snapshot(ctx context.Context, accept func(replica.Point) error) (s *store.Snapshot, at replica.Point, err error) {
	err = t.replica.Load().At(ctx, func(p replica.Point) error {
		if err := accept(p); err != nil {
			return err
		}
		s, at = t.store.Snapshot(), p
		return nil
	})
	return s, at, err
}

func sendCopy(w io.Writer, s *store.Snapshot, at replica.Point, has store.Span) error {
	buffered := bufio.NewWriterSize(w, copyBuffer)
	// A failed write makes all later ones fail.
	return errors.Join(frame.WriteJSON(buffered, at), s.Send(buffered, has), buffered.Flush())
}

func (t *Tenure) serveCopy(conn net.Conn, to *hello) {
	conn = patientConn{conn}
	var request copyRequest
	if frame.ReadJSON(conn, maxHelloSize, &request) != nil {
		return
	}
	s, at, err := t.snapshot(t.ctx, func(at replica.Point) error {
		if at.Roster.Member(to.ID) == nil || at.Index < request.AtLeast {
			return errors.New("it does not know of this member, or is too far behind itself")
		}
		return nil
	})
	if sendOutcome(conn, err); err != nil {
		return
	}
	defer s.Release()
	if err := sendCopy(conn, s, at, request.Has); err != nil {
		t.node.log.Warn("a copy was cut short", "to", to.Address, "error", err)
		return
	}
	_ = nap.For(t.ctx, pinGrace)
}

// Backup writes a consistent copy of this member's store, for ReceiveBackup. If it
// fails before it has written anything, it has not called begin.
func (n *Node) Backup(ctx context.Context, begin func() io.Writer) error {
	return n.use(func(t *Tenure) error {
		s, at, err := t.snapshot(ctx, func(replica.Point) error { return nil })
		if err != nil {
			return err
		}
		defer s.Release()
		if err = sendCopy(tenureWriter{t, begin()}, s, at, store.Span{}); err != nil {
			n.log.Warn("a backup was cut short", "error", err)
		}
		return err
	})
}

// tenureWriter keeps a backup from holding up a stop.
type tenureWriter struct {
	tenure *Tenure
	io.Writer
}

func (w tenureWriter) Write(b []byte) (int, error) {
	if w.tenure.ctx.Err() != nil {
		return 0, errNotServing
	}
	return w.Writer.Write(b)
}

// ReceiveBackup makes the data directory of a lone broker from what Backup wrote.
func ReceiveBackup(site store.Site, r io.Reader, progress func(done, total int64)) error {
	if err := env.EnsureDir(site.FS, site.Dir); err != nil {
		return err
	}
	if names, err := site.FS.List(site.Dir); err != nil || len(names) > 0 {
		return errors.Join(err, fmt.Errorf("%s is not empty; name a new directory", site.Dir))
	}
	t := &ticket{ID: roster.NewID(), Backup: true}
	if err := t.save(site); err != nil {
		return err
	}
	return receiveCopy(site, t, r, progress)
}

func receiveCopy(site store.Site, t *ticket, r io.Reader, progress func(done, total int64)) error {
	r = bufio.NewReaderSize(r, copyBuffer)
	var at replica.Point
	if err := frame.ReadJSON(r, maxHelloSize, &at); err != nil {
		return err
	}
	if at.Roster == nil {
		return frame.ErrMalformed
	}
	if t.Backup {
		at.Roster = at.Roster.Detached(t.ID)
	}
	owner := log.Owner{Node: t.ID, Vote: t.Vote, Roster: at.Roster.Encode()}
	if at.Term > owner.Vote.Term {
		owner.Vote = log.Vote{Term: at.Term}
	}
	owner.Vote.Commit = at.Index
	if err := site.Receive(r, owner, progress); err != nil {
		return err
	}
	return removeTicket(site)
}
