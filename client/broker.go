package client

import (
	"sync/atomic"
	"time"
)

// broker is a master and its slaves, which share a name.
type broker struct {
	// master keeps its last address while routes show none: during an election
	// that member relays, and soonest knows the winner.
	master, slave peer
	// onlySlave says that routes show a slave and no master.
	onlySlave  atomic.Bool
	masterSeen atomic.Pointer[time.Time]
	// seenIn is the topic whose route named the broker last.
	seenIn atomic.Pointer[string]
}

func newBroker(c *Client, name string) *broker {
	b := new(broker)
	for _, p := range []*peer{&b.master, &b.slave} {
		p.client, p.name, p.broker = c, name, b
	}
	return b
}

// update takes the addresses from a route, and reports whether the master has moved.
func (b *broker) update(topic string, addresses map[int]string) (moved bool) {
	b.seenIn.Store(&topic)
	slave := 0
	for id := range addresses {
		if id > 0 && (slave == 0 || id < slave) {
			slave = id
		}
	}
	master := addresses[0]
	if master != "" {
		moved = b.master.moveTo(master)
		b.slave.moveTo("")
	} else if slave > 0 {
		b.slave.moveTo(addresses[slave])
	}
	onlySlave := master == "" && slave > 0
	if !b.onlySlave.Load() {
		b.masterSeen.Store(new(time.Now()))
	}
	return b.onlySlave.Swap(onlySlave) != onlySlave || moved
}

// standsIn reports whether a slave has been alone for longer than an election takes.
func (b *broker) standsIn() bool {
	const election = 3 * time.Second
	return b != nil && b.onlySlave.Load() && time.Since(*b.masterSeen.Load()) >= election
}

func (b *broker) reader() *peer {
	if b.onlySlave.Load() {
		return &b.slave
	}
	return &b.master
}
