package client

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/apogeemq/apogee/internal/nap"
)

const (
	defaultBufferMessages = 16 << 10
	defaultBufferBytes    = 64 << 20

	// settleTime is how long a last commit or a send-back keeps trying. It outlasts a change of leader.
	settleTime = 4 * time.Second
	// warnEvery is how often one kind of trouble is logged.
	warnEvery = 10 * time.Second
)

// role is how a feed relates to its group.
type role int

const (
	// reading takes every queue, and the brokers know nothing of it.
	reading role = iota
	// broadcasting takes every queue as a member.
	broadcasting
	// sharing divides the queues with the other members.
	sharing
)

type feedConfig struct {
	group         string // Without the namespace.
	role          role
	subscriptions []Subscription
	start         Start
	progress      progress // Where offsets are kept, if not at the brokers.

	polled     bool // The application asks for messages, and sends none back.
	ordered    bool
	stopAtEnd  bool
	autoCommit bool // A queue that is given up is committed as far as it is done.
	// commitInterval is how often that happens for all queues. Zero leaves it to markDone.
	commitInterval time.Duration
	// patience is how long tasks may keep a queue that is to be given up.
	patience time.Duration

	bufferMessages, bufferBytes int
}

// feed is the engine of all consumers: it finds out which queues are its own,
// fetches them into bounded buffers, and hands them over without repeats.
//
// One goroutine divides the queues, and is the only one to lock, unlock, add and
// remove them. Another commits. Each cursor has one that fetches.
type feed struct {
	feedConfig
	client    *Client
	log       *slog.Logger
	wireGroup string
	topics    []*subscription
	member    *member // Set once the client knows the feed.

	ctx    context.Context // Ends last, after the farewells to the brokers.
	cancel context.CancelFunc
	// hurry ends when there is no more time for running tasks.
	hurry     context.Context
	hurryUp   context.CancelFunc
	redivide  chan struct{}
	commitNow chan struct{}
	// committing is held while offsets are sent, so that they arrive in order.
	committing chan struct{}
	divided    chan struct{} // Closed when all queues are given up.
	fetchers   sync.WaitGroup
	committer  sync.WaitGroup
	division   division
	closeBegun atomic.Bool
	closed     chan struct{}
	closeErr   error // Set before closed is.

	mu      sync.Mutex
	offered sync.Cond // Signals that ready has a cursor, or that takers should look again.
	cursors map[Queue]*cursor
	ready   readyList
	batch   []*task // One for each queue of a poller's last poll.
	closing bool
	refusal error // Why a reader's pulls fail.

	warnings sync.Map // A *rate.Sometimes for each text.
}

// newFeed joins the group, takes the queues that are free, and starts fetching.
func (c *Client) newFeed(ctx context.Context, config feedConfig) (*feed, error) {
	if config.bufferMessages < 0 || config.bufferBytes < 0 {
		return nil, invalid("settings: BufferMessages and BufferBytes cannot be negative")
	}
	f := &feed{
		feedConfig: config, client: c, log: c.log.With("group", config.group),
		redivide: make(chan struct{}, 1), commitNow: make(chan struct{}, 1), committing: make(chan struct{}, 1),
		divided: make(chan struct{}), closed: make(chan struct{}), cursors: map[Queue]*cursor{},
	}
	f.offered.L = &f.mu
	if f.progress == nil {
		f.progress = brokerProgress{f}
	}
	if err := f.subscribe(); err != nil {
		return nil, err
	}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.hurry, f.hurryUp = context.WithCancel(f.ctx)
	f.division = division{original: map[Queue]bool{}, claimed: map[Queue]time.Time{}}
	// Whatever fails from here on, the goroutines undo what was done.
	err := f.join(ctx)
	if err == nil {
		if _, err = f.divide(ctx); f.role != reading {
			err = nil // A member tries again by itself.
		}
	}
	if err != nil {
		f.stopAll()
	}
	f.committer.Go(f.keepCommitting)
	go f.keepDividing()
	if err != nil {
		_ = f.close(ctx) // The first error says it all.
		return nil, err
	}
	return f, nil
}

// activeCursors returns those that are not being given up. It needs f.mu.
func (f *feed) activeCursors() []*cursor {
	return slices.DeleteFunc(slices.Collect(maps.Values(f.cursors)), func(c *cursor) bool { return c.stopped })
}

func (f *feed) assigned() []Queue {
	f.mu.Lock()
	defer f.mu.Unlock()
	var queues []Queue
	for _, c := range f.activeCursors() {
		queues = append(queues, c.queue)
	}
	slices.SortFunc(queues, compareQueues)
	return queues
}

func (f *feed) stopAll() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closing = true
	for _, c := range f.cursors {
		c.stop()
	}
	f.offered.Broadcast()
	nap.Wake(f.redivide)
}

// close gives up every queue, and only then leaves the group, since stock clients
// take a queue as soon as its member has left. Running tasks have until ctx ends.
func (f *feed) close(ctx context.Context) error {
	defer context.AfterFunc(ctx, f.hurryUp)()
	if f.closeBegun.Swap(true) {
		<-f.closed
		return f.closeErr
	}
	defer close(f.closed)
	if f.stopAll(); f.polled {
		f.hurryUp() // Only the application can finish a batch, and it has had its chance.
	}
	f.fetchers.Wait()

	// Even past the deadline, one quick commit is worth the repeats that it saves.
	limit := settleTime
	if deadline, set := ctx.Deadline(); set || ctx.Err() != nil {
		limit = min(max(time.Until(deadline), time.Second), settleTime)
	}
	last, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	select {
	case <-f.divided:
	case <-last.Done():
	}
	f.cancel()
	<-f.divided
	f.committer.Wait()
	if f.member != nil {
		farewell, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		f.client.leave(farewell, f.member)
	}
	if left, lapsed := f.dueOffsets(anyCursor); len(left) > 0 || lapsed != nil {
		f.closeErr = fmt.Errorf("group %s will see finished messages again, as their offsets could not be committed: %w",
			f.group, cmp.Or(f.division.err, last.Err()))
	}
	return f.closeErr
}

// warn logs trouble that may come back many times a second.
func (f *feed) warn(text string, attrs ...any) {
	if f.ctx.Err() != nil {
		return
	}
	pace, _ := f.warnings.LoadOrStore(text, &rate.Sometimes{Interval: warnEvery})
	pace.(*rate.Sometimes).Do(func() { f.log.Warn(text, attrs...) })
}
