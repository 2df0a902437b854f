package replica_test

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/replica"
	"github.com/apogeemq/apogee/internal/roster"
	"github.com/apogeemq/apogee/internal/sim/disk"
)

const proposal = "a proposal"

// thrifty proposes at each tick, and wipes a proposal as soon as it is applied.
type thrifty struct {
	leading  bool
	proposed [][]byte
}

func (*thrifty) Replay() (first, last uint64) { return log.FirstIndex, 0 }
func (*thrifty) StartsSegment([]byte) bool    { return false }
func (*thrifty) Rivals(bool)                  {}
func (*thrifty) StandIn(bool)                 {}
func (*thrifty) Wake() <-chan struct{}        { return nil }
func (m *thrifty) Lead()                      { m.leading = true }
func (m *thrifty) Yield()                     { m.leading = false }
func (m *thrifty) Follow(error)               { m.leading, m.proposed = false, nil }

func (m *thrifty) Proposal(_ int, all bool) []byte {
	if !m.leading || !all {
		return nil
	}
	data := []byte(proposal)
	m.proposed = append(m.proposed, data)
	return data
}

func (m *thrifty) Apply(e log.Entry) error {
	if len(e.Payload()) > 0 {
		clear(m.proposed[0])
		m.proposed = m.proposed[1:]
	}
	return nil
}

func TestFirstOtherMemberIsSentNoMemoryThatTheMachineReuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		d, logger := disk.New(), slog.New(slog.DiscardHandler)
		l, err := log.Open(d, "/log", logger)
		must(err)
		defer l.Close()
		var outbox []*pb.Entry
		lone := roster.Lone(l.Group(), l.Node())
		r, err := replica.New(replica.Config{
			Log: l, Roster: lone, Machine: new(thrifty), Logger: logger, Changed: func(replica.Status) {},
			Send: func(m *pb.Message) bool {
				outbox = append(outbox, m.GetEntries()...)
				return true
			},
		})
		must(err)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		done := make(chan error, 1)
		go func() { done <- r.Run(ctx) }()
		time.Sleep(250 * time.Millisecond)

		// A slow sync lets proposals follow the change of members before that is applied.
		d.Intercept(func(op disk.Op) error {
			if op.Is(disk.Sync, "*.log") {
				time.Sleep(170 * time.Millisecond)
			}
			return nil
		})
		pair := *lone
		pair.Version, pair.Members = 1, append(slices.Clip(lone.Members), roster.Member{ID: 2})
		must(r.ProposeRoster(ctx, &pair))
		time.Sleep(time.Second)
		stop()
		must(<-done)

		if !slices.ContainsFunc(outbox, func(e *pb.Entry) bool { return e.GetType() == pb.EntryNormal }) {
			t.Fatal("the new member was sent no proposal")
		}
		for _, sent := range outbox {
			logged, err := l.Read(sent.GetIndex())
			if must(err); !bytes.Equal(sent.GetData(), logged.Data) {
				t.Errorf("entry %d is %q in the log and %q in the outbox", logged.Index, logged.Data, sent.GetData())
			}
		}
	})
}
