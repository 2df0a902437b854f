package group

import (
	"slices"
	"time"
)

const (
	// MaxReaders bounds the queues that one connection reads, over all its groups.
	MaxReaders = 1 << 17
	// readerLife is how long after its last pull a member counts as reading a queue.
	readerLife = time.Minute
)

// queue is how a group reads one queue.
type queue struct {
	Queue
	readers []*reader
	// committed is the last commit that was stored, or -1.
	committed  int64
	stillSince time.Time
	// heldSince is not zero while a message at heldAt waits for another member.
	heldSince time.Time
	heldAt    int64
	share     *share
	// wasShared says that the last leader may have shared it, and so that readers
	// may have passed messages for others.
	wasShared bool
	topicID   uint32
	reset     *reset
}

// reader is one connection's reading of one queue.
type reader struct {
	conn  *conn
	queue *queue
	// active says that it is the queue's reader, and retired that it was until another took its place.
	active, retired bool
	// standby marks one that has waited behind a reader of another cohort.
	standby bool
	turn    uint64 // Counts its pulls.
	pulled  time.Time
	// position is where its next pull should start, and fed is the offset after
	// the last message that it got.
	position, fed, committed int64
	// swept is how far it has looked for its messages in a share.
	swept int64
	// former is its position in a deleted topic of the same name, until its next pull.
	former int64
	guard  *guard

	// In a hand-over: it is not fed; its successor has asked for the offset; it has sent its last commit.
	closed, claimed, letGo bool
	closedAt, sparedUntil  time.Time

	// Of a lock's holder: since when its next pull is awaited; that none came; that another has taken the lock.
	doubted           time.Time
	abandoned, barred bool
}

func (r *reader) isDrained() bool { return r.committed >= r.fed }

func (g *state) queue(now time.Time, name Queue) *queue {
	q := g.queues[name]
	if q == nil {
		q = &queue{Queue: name, committed: -1, stillSince: now, wasShared: g.wasShared(now, name.Topic)}
		g.queues[name] = q
	}
	return q
}

func (g *state) addReader(now time.Time, c *conn, name Queue, offset int64) *reader {
	q := g.queue(now, name)
	r := &reader{conn: c, queue: q, position: offset, fed: offset, committed: offset}
	c.readers[name], q.readers = r, append(q.readers, r)
	c.account.readers++
	return r
}

func (g *state) dropReader(r *reader) {
	q := r.queue
	r.retire()
	delete(g.closed, r)
	delete(r.conn.readers, q.Queue)
	r.conn.account.readers--
	q.readers = slices.DeleteFunc(q.readers, func(other *reader) bool { return other == r })
}

// retire ends a reader's turn. What it has not finished is for others.
func (r *reader) retire() {
	if q := r.queue; r.active {
		r.active, r.retired, r.former, q.heldSince = false, true, 0, time.Time{}
		if q.share != nil {
			q.release(r, 0)
		}
	}
}

// activate makes r the queue's reader or, in a share, that of its cohort.
func (r *reader) activate() {
	for _, other := range r.queue.readers {
		if other != r && (r.queue.share == nil || other.conn.cohort == r.conn.cohort) {
			other.retire()
		}
	}
	if !r.active {
		r.active, r.retired, r.standby, r.swept = true, false, false, 0
	}
}

// renew forgets the offsets of a topic that has been deleted.
func (q *queue) renew(topicID uint32) {
	if q.topicID != 0 {
		q.share, q.reset, q.wasShared, q.committed = nil, nil, false, -1
		for _, r := range q.readers {
			if r.active {
				r.former = max(r.former, r.position)
			}
			r.startAt(0)
		}
	}
	q.topicID = topicID
}

// Commit is a client's word on how far it has come in a queue.
type Commit struct {
	Client Client // Nil for the broker's own.
	Group  string
	Queue
	Offset int64
	// OnPull says that it came with a pull.
	OnPull bool
}

// Use is what to do with a commit.
type Use int

// The uses.
const (
	// Store keeps it, even if it goes back.
	Store Use = iota
	// StoreIfHigher is for a member whose queue another has pulled since.
	StoreIfHigher
	// Ignore is for one that would undo a reset, or pass another member's messages.
	Ignore
)

// Commit returns the group's offset after a commit, which the caller must store
// before it lets another offset be read or changed.
func (r *Registry) Commit(now time.Time, commit Commit) (offset int64, use Use) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g, c := r.find(commit.Client, commit.Group)
	if g == nil {
		return commit.Offset, Store
	}
	// It may be past messages of members that are not back yet.
	if g.gathering.isMixed(now) {
		return 0, Ignore
	}
	q := g.queues[commit.Queue]
	if q == nil {
		if g.wasShared(now, commit.Topic) || g.audiences[commit.Topic].isShared() {
			return 0, Ignore
		}
		return commit.Offset, Store
	}
	var own *reader
	if c != nil {
		own = c.readers[commit.Queue]
	}
	if q.reset.binds(now, c) || own != nil && own.isOldCommit(now, commit.Offset) {
		return 0, Ignore
	}

	offset = commit.Offset
	if own != nil {
		rose := offset > own.committed
		if own.committed = offset; !own.active {
			use = StoreIfHigher
		}
		if own.closed {
			defer r.noteCommit(now, g, own, rose, !commit.OnPull)
		}
	}
	if q.share == nil && (q.wasShared || g.audiences[q.Topic].isShared() && !q.beginShare()) {
		return 0, Ignore // It may be past messages that are for others.
	}
	if q.share != nil {
		offset, use = q.share.settle(), Store
	}
	if offset > q.committed || offset < q.committed && use == Store {
		q.committed, q.stillSince = offset, now
	}
	return offset, use
}
