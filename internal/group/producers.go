package group

import (
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/apogeemq/apogee/internal/message"
)

// maxProducerFacts bounds the groups and topics remembered of one connection.
const maxProducerFacts = 4096

// Producer is one connection of a client that sends. Its methods must not block.
type Producer interface {
	// Address is the born host of the messages that it sends.
	Address() netip.AddrPort
	// CheckTransaction asks for the outcome of a half message, unless the client
	// has stopped reading.
	CheckTransaction(half message.Stored) (asked bool)
	// DeliverReply hands over the answer to a request, and calls done once.
	DeliverReply(reply message.Stored, done func(error))
}

// Producers knows who sends under which group and client id. Its zero value is
// ready for concurrent use.
type Producers struct {
	mu       sync.RWMutex
	groups   map[string]map[Producer]map[string]bool // The topics that each has sent to.
	known    map[Producer]*producerFacts
	byClient map[string]map[Producer]bool

	lastNumber uint64
}

type producerFacts struct {
	number   uint64
	clientID string
	groups   map[string]bool
	count    int
}

func (r *Producers) facts(p Producer) *producerFacts {
	if r.known == nil {
		r.known = map[Producer]*producerFacts{}
	}
	if r.known[p] == nil {
		r.known[p] = &producerFacts{groups: map[string]bool{}}
	}
	return r.known[p]
}

// Number returns a name for p that takes little room. It is never 0, and never given twice.
func (r *Producers) Number(p Producer) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	facts := r.facts(p)
	if facts.number == 0 {
		r.lastNumber++
		facts.number = r.lastNumber
	}
	return facts.number
}

// Join notes that p sends under a group and, unless topic is empty, to that topic.
func (r *Producers) Join(p Producer, group, topic string) {
	r.mu.RLock()
	known := r.groups[group][p][topic]
	r.mu.RUnlock()
	if known {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	facts := r.facts(p)
	if facts.count++; facts.count > maxProducerFacts {
		// Start over: what the client goes on using comes back with its next send.
		r.leaveAll(p, facts)
	}
	if !facts.groups[group] {
		facts.groups[group] = true
		put(&r.groups, group, p, map[string]bool{})
	}
	r.groups[group][p][topic] = true
}

// Identify notes the id of p's client.
func (r *Producers) Identify(p Producer, clientID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	facts := r.facts(p)
	if facts.clientID != clientID {
		remove(r.byClient, facts.clientID, p)
		facts.clientID = clientID
		put(&r.byClient, clientID, p, true)
	}
}

// Leave removes p from a group.
func (r *Producers) Leave(p Producer, group string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if facts := r.known[p]; facts != nil {
		delete(facts.groups, group)
		remove(r.groups, group, p)
	}
}

// Disconnect forgets p, and returns its Number if it has been given one.
func (r *Producers) Disconnect(p Producer) (number uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if facts := r.known[p]; facts != nil {
		r.leaveAll(p, facts)
		remove(r.byClient, facts.clientID, p)
		delete(r.known, p)
		number = facts.number
	}
	return number
}

func (r *Producers) leaveAll(p Producer, facts *producerFacts) {
	for group := range facts.groups {
		remove(r.groups, group, p)
	}
	clear(facts.groups)
	facts.count = 1
}

// OfClient returns the connections of a client.
func (r *Producers) OfClient(clientID string) []Producer {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Keys(r.byClient[clientID]))
}

// ToAsk returns who may know the outcome of a transaction: its sender, and then
// the group's others that have sent to the topic. Unrelated applications share
// default group names, and would roll it back, so the rest are named only if there is nobody else.
func (r *Producers) ToAsk(group, topic string, sender netip.AddrPort) []Producer {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var first, related, rest []Producer
	for p, topics := range r.groups[group] {
		switch {
		case p.Address() == sender:
			first = append(first, p)
		case topics[topic]:
			related = append(related, p)
		default:
			rest = append(rest, p)
		}
	}
	if len(first)+len(related) == 0 {
		related = rest
	}
	slices.SortFunc(related, func(a, b Producer) int { return a.Address().Compare(b.Address()) })
	return append(first, related...)
}

func put[A, B comparable, V any](m *map[A]map[B]V, a A, b B, value V) {
	if *m == nil {
		*m = map[A]map[B]V{}
	}
	if (*m)[a] == nil {
		(*m)[a] = map[B]V{}
	}
	(*m)[a][b] = value
}

func remove[A, B comparable, V any](m map[A]map[B]V, a A, b B) {
	if delete(m[a], b); len(m[a]) == 0 {
		delete(m, a)
	}
}

// ClientID returns the id of p's client, if that has told it.
func (r *Producers) ClientID(p Producer) string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if facts := r.known[p]; facts != nil {
		return facts.clientID
	}
	return ""
}
