package transport

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// writeAt is the backlog that is written though more requests are at hand.
	writeAt = 128 << 10
	// maxBacklog is the backlog at which a connection's requests are left unread.
	maxBacklog = 1 << 20
	// strangerOutput is all that is written without credentials: a thousand refusals.
	strangerOutput = 256 << 10
)

// Commit is something that a reply waits for.
type Commit interface {
	// Then calls f once, with an error if the outcome is unknown.
	Then(f func(error))
}

// Encode appends whole frames to dst.
type Encode func(dst []byte) []byte

// output is the replies of a connection, on their way out.
type output struct {
	// The replies that the reading goroutine is gathering behind one commit.
	stagedFor Commit
	staged    *buffer

	backlog atomic.Int64 // Bytes that are staged, waiting, ready or being written.

	mu         sync.Mutex
	ready      *buffer
	owed       int // Bytes that are ready or being written.
	toStranger int // All bytes so far, for whoever writes.
	tasks      []func()
	commits    int  // That replies wait for.
	writing    bool // Either goroutine writes, one at a time.
	work       sync.Cond
	progress   sync.Cond
}

// Reply queues frames from within Session.Handle or a task.
func (c *Conn) Reply(encode Encode) { c.ReplyWith(0, encode) }

// ReplyWith is Reply for a frame with a body of a known size, which may be large.
func (c *Conn) ReplyWith(bodySize int, encode Encode) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isClosed() {
		return
	}
	if size := bodySize + tinyReply; size > maxPooled {
		// It counts from now, or all who wait for the collector would have found room.
		c.owe(size)
		defer c.owe(-size)
		c.ready = c.ready.withRoom(size)
	} else if c.ready == nil {
		c.ready = buffers.Get().(*buffer)
	}
	before := len(c.ready.b)
	c.ready.b = encode(c.ready.b)
	c.backlog.Add(int64(len(c.ready.b) - before))
	c.owe(len(c.ready.b) - before)
}

// ReplyAfter queues frames from within Session.Handle, to leave once commit has
// succeeded. If it fails they are dropped, and the connection hangs up.
func (c *Conn) ReplyAfter(commit Commit, encode Encode) {
	if commit != c.stagedFor {
		c.unstage()
		c.stagedFor, c.staged = commit, buffers.Get().(*buffer)
	}
	before := len(c.staged.b)
	c.staged.b = encode(c.staged.b)
	c.backlog.Add(int64(len(c.staged.b) - before))
}

// Send queues frames from any goroutine, and never blocks.
func (c *Conn) Send(encode Encode) {
	c.Reply(encode)
	c.work.Signal()
}

// Later runs a task on the writing goroutine, once the client has taken most of
// its backlog. So many large replies that fall due together are made one by one.
// It may be called from any goroutine, and never blocks.
func (c *Conn) Later(task func()) {
	c.mu.Lock()
	if !c.isClosed() {
		c.tasks = append(c.tasks, task)
	}
	c.mu.Unlock()
	c.work.Signal()
}

// Pause is for Session.Handle. It sends off the replies so far, and leaves further requests unread for a moment.
func (c *Conn) Pause(moment time.Duration) {
	if moment > 0 {
		until := time.Now().Add(moment)
		c.settle()
		time.Sleep(time.Until(until))
	}
}

// settle sends off all that the reading goroutine has gathered.
func (c *Conn) settle() {
	c.unstage()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writeReady()
}

func (c *Conn) unstage() {
	commit, replies := c.stagedFor, c.staged
	if commit == nil {
		return
	}
	c.stagedFor, c.staged = nil, nil
	c.mu.Lock()
	c.commits++
	c.mu.Unlock()
	commit.Then(func(err error) {
		if err != nil {
			c.backlog.Add(-int64(len(replies.b)))
			replies.b = replies.b[:0]
			c.HangUp()
		}
		c.release(replies)
	})
}

func (c *Conn) release(replies *buffer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.commits--
	c.progress.Broadcast()
	if len(replies.b) == 0 || c.isClosed() {
		replies.recycle()
		return
	}
	c.owe(len(replies.b))
	if c.ready == nil {
		c.ready = replies
	} else {
		c.ready.b = append(c.ready.b, replies.b...)
		replies.recycle()
	}
	c.work.Signal()
}

// waitUntil is for the reading goroutine. It gives up when the connection closes.
func (c *Conn) waitUntil(condition func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !condition() && !c.isClosed() {
		c.progress.Wait()
	}
}

func (c *Conn) writeLoop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.isClosed() {
		switch {
		case c.writing:
			c.work.Wait()
		case len(c.tasks) > 0 && (c.ready == nil || len(c.ready.b) < writeAt):
			task := c.tasks[0]
			c.tasks[0], c.tasks = nil, c.tasks[1:]
			c.mu.Unlock()
			task()
			c.mu.Lock()
		case c.ready != nil:
			c.writeReady()
		default:
			c.work.Wait()
		}
	}
}

// writeReady needs c.mu, and lets go of it while it writes.
func (c *Conn) writeReady() {
	if c.writing || c.ready == nil {
		return
	}
	c.writing = true
	frames := c.ready
	c.ready = nil
	c.mu.Unlock()

	if err := c.write(frames.b); err != nil {
		c.Close()
	}
	size := len(frames.b)
	c.backlog.Add(-int64(size))
	frames.recycle()

	c.mu.Lock()
	c.owe(-size)
	c.writing = false
	c.progress.Broadcast()
	if c.ready != nil || len(c.tasks) > 0 {
		c.work.Signal()
	}
}

func (c *Conn) write(b []byte) error { return c.writeIn(4*progressStep, b) }

// writeIn writes pieces of a size, each of which the client must take before it counts as stalled.
func (c *Conn) writeIn(piece int, b []byte) error {
	if c.isStranger() {
		if c.toStranger += len(b); c.toStranger > strangerOutput {
			c.Refused("unauthenticated-bytes")
			return net.ErrClosed
		}
	}
	defer c.writingSince.Store(0)
	for len(b) > 0 {
		beat := c.server.beat.Load()
		c.writingSince.Store(beat)
		c.lastWrite.Store(beat)
		n, err := c.socket.Write(b[:min(len(b), piece)])
		if err != nil {
			return err
		}
		b = b[n:]
	}
	return nil
}

func (c *Conn) discardOutput() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ready != nil {
		c.owe(-len(c.ready.b))
	}
	c.ready, c.tasks = nil, nil
	c.work.Broadcast()
	c.progress.Broadcast()
}

// Flush sends off the replies gathered so far. It is for Session.Handle, before it waits.
func (c *Conn) Flush() { c.settle() }
