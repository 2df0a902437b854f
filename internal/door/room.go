package door

import (
	"container/list"
	"errors"
	"fmt"
	"sync"

	"github.com/apogeemq/apogee/internal/share"
)

// ErrFull says that there is no room for a connection.
var ErrFull = errors.New("too many connections")

// Room is a limit on connections that several ports may share. When it is full, the
// oldest stranger makes way, so those without an account cannot keep the others out.
type Room struct {
	name  string // For the metric.
	limit int

	mu        sync.Mutex
	taken     int
	strangers list.List
	accounts  share.Pool
}

// NewRoom returns an empty room. Its refusals are counted under name.
func NewRoom(name string, limit int) *Room {
	return &Room{name: name, limit: limit, accounts: share.Pool{Limit: int64(limit)}}
}

// seat is a connection's place in a room, under the room's mutex.
type seat struct {
	// weight is the number of its sockets, and 0 without a seat.
	weight   int
	stranger *list.Element
	// holder is set once it has shown an account.
	holder *share.Holder
}

func (r *Room) errFull() error {
	return fmt.Errorf("%w: this server takes %d; close some, or raise --max-connections and the limit on open files", ErrFull, r.limit)
}

// take finds room for one more of a connection's sockets, up to a weight. The caller
// must close whoever is returned.
func (r *Room) take(c *Conn, weight int) (evicted *Conn, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.weight != weight-1 {
		return nil, c.weight >= weight
	}
	if r.taken >= r.limit {
		oldest := r.strangers.Front()
		if oldest == nil || oldest == c.stranger {
			return nil, false
		}
		evicted = oldest.Value.(*Conn)
		r.vacate(evicted)
	}
	if c.holder != nil && !c.holder.Take(1) {
		return evicted, false
	}
	if c.weight == 0 {
		c.stranger = r.strangers.PushBack(c)
	}
	c.weight++
	r.taken++
	return evicted, true
}

// settle ends a connection's time as a stranger. With an account, it counts against that one's share.
func (r *Room) settle(c *Conn, account string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.weight == 0 {
		return true
	}
	if account != "" && c.holder == nil {
		holder := r.accounts.Of(account)
		if !holder.Take(int64(c.weight)) {
			return false
		}
		c.holder = holder
	}
	r.recognise(c)
	return true
}

func (r *Room) leave(c *Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.vacate(c)
}

func (r *Room) vacate(c *Conn) {
	r.recognise(c)
	if c.holder != nil {
		c.holder.Return(int64(c.weight))
	}
	r.taken -= c.weight
	c.seat = seat{}
}

func (r *Room) recognise(c *Conn) {
	if c.stranger != nil {
		r.strangers.Remove(c.stranger)
		c.stranger = nil
	}
}
