package transport

import "sync"

// turn is the replies of a Sequence that wait for one commit, and for the turns before them.
type turn struct {
	of     *turns
	commit Commit // Nil if they only wait for the others.
	// Under the lock of turns:
	done    bool
	err     error
	release func(error)
}

// turns releases replies in the order in which they were made, whenever their commits end.
type turns struct {
	// gathering is the turn that the reading goroutine adds to.
	gathering *turn

	mu      sync.Mutex
	waiting []*turn
	// failure stays, since a client would take a later reply for the one that is missing.
	failure error
}

// Then is called by the reading goroutine, when it has gathered the turn's replies.
func (t *turn) Then(release func(error)) {
	all := t.of
	all.gathering = nil
	all.mu.Lock()
	t.release, all.waiting = release, append(all.waiting, t)
	all.mu.Unlock()
	if t.commit == nil {
		t.finish(nil)
	} else {
		t.commit.Then(t.finish)
	}
}

func (t *turn) finish(err error) {
	all := t.of
	all.mu.Lock()
	defer all.mu.Unlock()
	t.done, t.err = true, err
	due := 0
	for ; due < len(all.waiting) && all.waiting[due].done; due++ {
		if all.failure == nil {
			all.failure = all.waiting[due].err
		}
		all.waiting[due].release(all.failure)
	}
	left := copy(all.waiting, all.waiting[due:])
	clear(all.waiting[left:])
	all.waiting = all.waiting[:left]
}

// isClear reports whether a reply would be the next to leave.
func (all *turns) isClear() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.gathering == nil && len(all.waiting) == 0 && all.failure == nil
}

// Reply queues a reply from the reading goroutine, behind all earlier ones.
func (q *Sequence) Reply(encode Encode) {
	switch {
	case q.turns.gathering != nil:
		q.Conn.ReplyAfter(q.turns.gathering, encode)
	case q.turns.isClear():
		q.Conn.Reply(encode)
	default:
		q.ReplyAfter(nil, encode)
	}
}

// ReplyAfter is Reply for one that may leave only once commit has succeeded. If that
// fails, neither it nor any later one leaves, and the connection hangs up.
func (q *Sequence) ReplyAfter(commit Commit, encode Encode) {
	t := q.turns.gathering
	if t == nil || t.commit != commit {
		q.unstage()
		t = &turn{of: &q.turns, commit: commit}
		q.turns.gathering = t
	}
	q.Conn.ReplyAfter(t, encode)
}

// Deliver is Reply for a large reply that is already encoded. It is not copied: the
// call returns when the client has taken it, or the connection is closed. A client that
// is known to be quick gets it in one write, which costs the kernel less.
func (q *Sequence) Deliver(reply []byte, quick bool) {
	piece := 4 * progressStep
	if quick {
		piece = len(reply)
	}
	q.settle()
	q.mu.Lock()
	q.owe(len(reply))
	for (q.commits > 0 || q.writing || q.ready != nil) && !q.isClosed() {
		q.progress.Wait()
	}
	q.mu.Unlock()
	// Only this goroutine makes replies, so nothing else is written meanwhile.
	if !q.turns.isClear() || q.writeIn(piece, reply) != nil {
		q.Close()
	}
	q.mu.Lock()
	q.owe(-len(reply))
	q.mu.Unlock()
}
