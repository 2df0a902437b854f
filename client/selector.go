package client

import (
	"hash/maphash"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/apogeemq/apogee/internal/wire"
)

// Route is what a [Selector] chooses from. It must not be changed.
type Route struct {
	// Queues is sorted by broker and id, and never empty. For a message without an
	// ordering key it leaves out brokers that have just failed, if there are others.
	// For one with a key it holds every queue, even of a master that is down.
	Queues []Queue
	// Rooms gives each broker's machine room: the one that Apogee reports, or else
	// the part of its name before an "@".
	Rooms map[string]string
}

// A Selector picks one of route.Queues, from many goroutines at once. It is asked
// for each attempt, but only once for a message with an ordering key. An error fails the send.
type Selector func(m *Message, route Route) (Queue, error)

// RoundRobin returns a selector that takes each topic's queues in turn.
func RoundRobin() Selector {
	// Topics that are sent to by turns would each see a part of their queues if they shared a counter.
	var turns [256]atomic.Uint32
	seed := maphash.MakeSeed()
	for i := range turns {
		turns[i].Store(rand.Uint32() >> 1)
	}
	return func(m *Message, route Route) (Queue, error) {
		turn := turns[maphash.String(seed, m.Topic)%uint64(len(turns))].Add(1)
		return route.Queues[turn%uint32(len(route.Queues))], nil
	}
}

// Random is a [Selector] that takes any queue.
func Random(_ *Message, route Route) (Queue, error) {
	return route.Queues[rand.IntN(len(route.Queues))], nil
}

// HashString is a [Selector] that takes the queue that Java's SelectMessageQueueByHash
// gives the ordering key as a String.
func HashString(m *Message, route Route) (Queue, error) {
	return byHash(wire.JavaHash(m.OrderingKey), route), nil
}

// HashInteger is [HashString] for keys in decimal that Java passes as an Integer.
func HashInteger(m *Message, route Route) (Queue, error) {
	n, err := parseKey(m, 32)
	return byHash(int32(n), route), err
}

// HashLong is [HashString] for keys in decimal that Java passes as a Long.
func HashLong(m *Message, route Route) (Queue, error) {
	n, err := parseKey(m, 64)
	return byHash(int32(n^n>>32), route), err
}

func parseKey(m *Message, bits int) (int64, error) {
	n, err := strconv.ParseInt(m.OrderingKey, 10, bits)
	if err != nil {
		return 0, invalid("ordering key %.100q: this selector needs a whole number of %d bits", m.OrderingKey, bits)
	}
	return n, nil
}

func byHash(hash int32, route Route) Queue {
	at := int(hash) % len(route.Queues)
	return route.Queues[max(at, -at)]
}

// InRooms returns a selector that lets next choose among the brokers in these
// machine rooms. While none of those can take the message, next chooses among all.
//
// As an ordered selector it falls back only if the topic has no queue in the
// rooms: a key does not leave a master that is down.
func InRooms(next Selector, rooms ...string) Selector {
	rooms = slices.Clone(rooms)
	return func(m *Message, route Route) (Queue, error) {
		route.Queues = prefer(route.Queues, func(broker string) bool { return slices.Contains(rooms, route.Rooms[broker]) })
		return next(m, route)
	}
}

// prefer returns the queues of the good brokers, or all if there are none. It
// allocates only if the good ones do not lie together.
func prefer(queues []Queue, good func(broker string) bool) []Queue {
	var kept []Queue
	keptEnd := 0
	for start, end := 0, 0; start < len(queues); start = end {
		for end < len(queues) && queues[end].Broker == queues[start].Broker {
			end++
		}
		switch {
		case !good(queues[start].Broker):
		case kept == nil || keptEnd == start:
			kept, keptEnd = queues[start-len(kept):end:end], end
		default:
			kept, keptEnd = append(kept, queues[start:end]...), -1
		}
	}
	if kept == nil {
		return queues
	}
	return kept
}
