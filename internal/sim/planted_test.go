package sim

import (
	"bytes"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/wire"
)

// These tests make a sound broker look faulty from outside, to show that the simulation would notice.

func (s snapshot) mustBeCaughtAs(flaw history.Flaw) {
	const powerCuts = 40
	for range powerCuts {
		m := s.powerCut()
		m.start()
		m.audit()
		m.stop()
		if m.History.Check(history.Floor{}).Has(flaw) {
			return
		}
	}
	s.of.failf("%d power cuts did not show that %s", powerCuts, flaw)
}

func TestPlantedMissingSyncIsCaught(t *testing.T) {
	simulate(t, func(r run) {
		m := r.newMachine(longRetention)
		m.start()
		m.send()
		m.disk.DropSyncs(segmentFiles)
		m.send()
		s := m.snapshot()
		m.stop()
		s.mustBeCaughtAs(history.LostTail)
	})
}

func TestPlantedReplyBeforeCommitIsCaught(t *testing.T) {
	simulate(t, func(r run) {
		m := r.newMachine(longRetention)
		m.start()
		m.send()
		release, done := m.disk.BlockSyncs(segmentFiles), make(chan error)
		go func() { done <- m.MustAccept(m.Send(steadyQueue, 100)) }()
		synctest.Wait()
		s := m.snapshot()
		release()
		m.must("send", <-done)
		s.moment = m.snapshot().moment // The client has its reply, and the disk is as before the sync.
		m.stop()
		s.mustBeCaughtAs(history.LostTail)
	})
}

func TestPlantedDroppedIndexEntryIsCaught(t *testing.T) {
	simulate(t, func(r run) {
		m := r.newMachine(longRetention)
		m.start()
		m.work()
		hidden, dial := m.trySend(10).Messages[0].Position, m.Dial
		m.send()
		m.Dial = func(address netip.AddrPort) (net.Conn, error) {
			conn, err := dial(address)
			return &hidingConn{Conn: conn, position: hidden}, err
		}
		m.audit()
		m.stop()
		found := m.History.Check(history.Floor{})
		for _, flaw := range []history.Flaw{history.Hole, history.Skipped, history.NotFound} {
			if !found.Has(flaw) {
				r.Errorf("it went unnoticed that %s: %v", flaw, found.Err())
			}
		}
	})
}

// hidingConn takes the message at one position out of every reply.
type hidingConn struct {
	net.Conn
	position int64
	stream   wire.Stream
	edited   bytes.Buffer
}

func (c *hidingConn) Read(p []byte) (int, error) {
	if c.edited.Len() == 0 {
		var frame wire.Frame
		if err := c.stream.Read(c.Conn, &frame); err != nil {
			return 0, err
		}
		e := wire.Begin(nil, frame.Header)
		for _, field := range frame.Fields {
			e.Bytes(string(field.Name), field.Value)
		}
		c.edited.Write(e.End(c.hide(frame.Body)))
	}
	return c.edited.Read(p)
}

func (c *hidingConn) hide(body []byte) []byte {
	for m, rest, err := message.Cut(body); err == nil; m, rest, err = message.Cut(rest) {
		if m.Position() == c.position {
			return bytes.Replace(body, m, nil, 1)
		}
	}
	return body
}

func TestRunWithTooFewSuccessesOrNoFaultFails(t *testing.T) {
	simulate(t, func(r run) {
		calm := r.newMachine(longRetention)
		calm.start()
		calm.work()

		refusing := r.newMachine(longRetention)
		refusing.disk.SetCapacity(diskReserve)
		refusing.harmed("the disk is too small")
		refusing.start()
		refusing.work()

		for _, m := range []*machine{calm, refusing} {
			m.audit()
			m.stop()
			if found := m.History.Check(oneWorkload); len(found) != 1 || !found.Has(history.ProvesNothing) {
				m.failf("the verdict is %v", found.Err())
			}
		}
	})
}
