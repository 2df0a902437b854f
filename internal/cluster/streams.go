package cluster

import (
	"bufio"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/apogeemq/apogee/internal/frame"
	"github.com/apogeemq/apogee/internal/nap"
)

const (
	// outboxSize is above what Raft keeps in flight.
	outboxSize    = 1024
	redialPause   = 50 * time.Millisecond
	writePatience = 5 * time.Second
	readBuffer    = 32 << 10
	// maxMessageSize has room for the largest entry.
	maxMessageSize = 256 << 20
)

// streams carry Raft's messages, over one connection for each member and direction.
// They may lose any: Raft sends again.
type streams struct {
	running sync.WaitGroup

	mu       sync.Mutex
	outboxes map[uint64]*outbox
	// strangers are members that this one has yet to learn of from the log.
	strangers map[uint64]string
}

type outbox struct {
	to       Member
	messages chan *pb.Message
	down     atomic.Bool
	close    context.CancelFunc
}

func (t *Tenure) send(m *pb.Message) bool {
	o := t.outboxFor(m.GetTo())
	if o == nil || o.down.Load() {
		return false
	}
	select {
	case o.messages <- m:
		return true
	default:
		return false
	}
}

func (t *Tenure) outboxFor(id uint64) *outbox {
	s := &t.streams
	s.mu.Lock()
	defer s.mu.Unlock()
	if o := s.outboxes[id]; o != nil {
		return o
	}
	to := Member{ID: id, Address: s.strangers[id]}
	if known := t.node.View().roster.Member(id); known != nil {
		to = *known
	}
	if to.Address == "" {
		return nil
	}
	ctx, cancel := context.WithCancel(t.ctx)
	o := &outbox{to: to, messages: make(chan *pb.Message, outboxSize), close: cancel}
	s.outboxes[id] = o
	s.running.Go(func() {
		defer cancel()
		t.carry(ctx, o)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.outboxes, id)
	})
	return o
}

// reset drops the stream to an address that has gone silent. After a partition,
// TCP would take long to find that the way is open again.
func (s *streams) reset(address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.outboxes {
		if o.to.Address == address {
			o.close()
		}
	}
}

// carry writes an outbox's messages until its connection fails.
func (t *Tenure) carry(ctx context.Context, o *outbox) {
	conn, err := t.node.Dial(ctx, o.to, serviceRaft)
	if err != nil {
		o.down.Store(true)
		_ = nap.For(ctx, redialPause)
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	t.streams.running.Go(func() {
		// Nothing comes back but the end. Unnoticed, that would cost a message, perhaps a vote.
		_, _ = io.Copy(io.Discard, conn)
		o.close()
	})
	write := gatheringWriter(conn)
	for {
		select {
		case <-ctx.Done():
			return
		case m := <-o.messages:
			out := appendMessage(nil, m)
			for range len(o.messages) {
				out = appendMessage(out, <-o.messages)
			}
			_ = conn.SetWriteDeadline(time.Now().Add(writePatience))
			if err := write(out); err != nil {
				return
			}
		}
	}
}

// gatheringWriter makes few writes of many pieces. A bare socket does that without a
// copy, while TLS would make a record and a system call of each.
func gatheringWriter(conn net.Conn) func(net.Buffers) error {
	if _, bare := conn.(*net.TCPConn); bare {
		return func(out net.Buffers) error {
			_, err := out.WriteTo(conn)
			return err
		}
	}
	gathered := bufio.NewWriterSize(conn, readBuffer)
	return func(out net.Buffers) error {
		_, _ = out.WriteTo(gathered) // Flush has the error.
		return gathered.Flush()
	}
}

func (t *Tenure) serveRaft(conn net.Conn, from *hello) {
	s, member := &t.streams, t.replica.Load()
	s.mu.Lock()
	s.strangers[from.ID] = from.Address
	s.mu.Unlock()
	defer member.Lost(t.ctx, from.ID)
	for r := bufio.NewReaderSize(conn, readBuffer); ; {
		content, err := frame.Read(r, maxMessageSize)
		if err != nil {
			return
		}
		m, err := parseMessage(content)
		if err != nil || m.GetFrom() != from.ID {
			t.node.log.Warn("closing a stream with a malformed message", "peer", from.Address, "error", err)
			return
		}
		member.Deliver(t.ctx, m)
	}
}
