// Package producers knows which connections send, so that the broker can ask one about
// a transaction or hand it a reply. Nothing here is stored.
package producers

import (
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/apogeemq/apogee/internal/message"
)

// maxFacts bounds the groups and topics remembered of one connection.
const maxFacts = 4096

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

// Registry knows who sends under which group and client id. Its zero value is
// ready for concurrent use.
type Registry struct {
	mu       sync.RWMutex
	groups   map[string]map[Producer]map[string]bool // The topics that each has sent to.
	known    map[Producer]*connection
	byClient map[string]map[Producer]bool

	lastNumber uint64
}

type connection struct {
	number   uint64
	clientID string
	groups   map[string]bool
	count    int
}

func (r *Registry) facts(p Producer) *connection {
	if r.known == nil {
		r.known = map[Producer]*connection{}
	}
	if r.known[p] == nil {
		r.known[p] = &connection{groups: map[string]bool{}}
	}
	return r.known[p]
}

// Number returns a name for p that takes little room. It is never 0, and never given twice.
func (r *Registry) Number(p Producer) uint64 {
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
func (r *Registry) Join(p Producer, group, topic string) {
	r.mu.RLock()
	known := r.groups[group][p][topic]
	r.mu.RUnlock()
	if known {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	facts := r.facts(p)
	if facts.count++; facts.count > maxFacts {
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
func (r *Registry) Identify(p Producer, clientID string) {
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
func (r *Registry) Leave(p Producer, group string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if facts := r.known[p]; facts != nil {
		delete(facts.groups, group)
		remove(r.groups, group, p)
	}
}

// Disconnect forgets p, and returns its Number if it has been given one.
func (r *Registry) Disconnect(p Producer) (number uint64) {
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

func (r *Registry) leaveAll(p Producer, facts *connection) {
	for group := range facts.groups {
		remove(r.groups, group, p)
	}
	clear(facts.groups)
	facts.count = 1
}

// ClientID returns the id of p's client, if that has told it.
func (r *Registry) ClientID(p Producer) string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if facts := r.known[p]; facts != nil {
		return facts.clientID
	}
	return ""
}

// OfClient returns the connections of a client.
func (r *Registry) OfClient(clientID string) []Producer {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Keys(r.byClient[clientID]))
}

// ToAsk returns who may know the outcome of a transaction: its sender, and then
// the group's others that have sent to the topic. Unrelated applications share
// default group names, and would roll it back, so the rest are named only if there is nobody else.
func (r *Registry) ToAsk(group, topic string, sender netip.AddrPort) []Producer {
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

// Sender is a connection's part in a producer group.
type Sender struct {
	Producer Producer
	Group    string
	// ClientID is empty until its first heartbeat.
	ClientID string
}

// Senders returns those of a group, or of all groups if it is "".
func (r *Registry) Senders(group string) (senders []Sender) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	names := []string{group}
	if group == "" {
		names = slices.Collect(maps.Keys(r.groups))
	}
	for _, name := range names {
		for p := range r.groups[name] {
			senders = append(senders, Sender{p, name, r.known[p].clientID})
		}
	}
	return senders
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
