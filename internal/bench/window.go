package bench

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

// window holds a slot for each request that a connection may have in flight.
// Its writer occupies slots and its reader releases them, in any order.
type window struct {
	released chan struct{}
	finished atomic.Bool // Every request has been sent and answered.

	mu    sync.Mutex
	slots []slot
	free  []int
}

type slot struct {
	occupied bool
	since    time.Duration
}

func newWindow(size int) *window {
	w := &window{released: make(chan struct{}, 1), slots: make([]slot, size), free: make([]int, size)}
	for i := range w.free {
		w.free[i] = i
	}
	return w
}

// awaitFree returns the number of free slots, once there is one.
func (w *window) awaitFree(ctx context.Context) (int, error) { return w.await(ctx, 1) }

// finish waits for the last reply.
func (w *window) finish(ctx context.Context) error {
	_, err := w.await(ctx, len(w.slots))
	w.finished.Store(err == nil)
	return err
}

func (w *window) await(ctx context.Context, least int) (int, error) {
	for {
		w.mu.Lock()
		free := len(w.free)
		w.mu.Unlock()
		if free >= least {
			return free, nil
		}
		select {
		case <-w.released:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// occupy fills taken with slots, of which enough must be free.
func (w *window) occupy(taken []int, now time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	left := len(w.free) - len(taken)
	copy(taken, w.free[left:])
	w.free = w.free[:left]
	for _, i := range taken {
		w.slots[i] = slot{occupied: true, since: now}
	}
}

// release frees slot i, if it is occupied, and returns since when it was.
func (w *window) release(i int) (since time.Duration, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if i < 0 || i >= len(w.slots) || !w.slots[i].occupied {
		return 0, false
	}
	w.slots[i].occupied = false
	w.free = append(w.free, i)
	return w.slots[i].since, true
}

// announce wakes the writer. It is apart from release so that all the slots of
// one read are refilled by one write.
func (w *window) announce() {
	nap.Wake(w.released)
}
