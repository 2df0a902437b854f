package group

import (
	"maps"
	"slices"
)

// Connection is a member, and the way to its client.
type Connection struct {
	Client Client
	Member
}

// Connections returns one connection of each of a group's members.
func (r *Registry) Connections(group string) (connections []Connection) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g := r.groups[group]; g != nil {
		for _, s := range g.next {
			connections = append(connections, Connection{s.speaker.client, s.speaker.Member})
		}
	}
	return connections
}

// Pulled returns the offset up to which a group's present readers have been given each queue.
func (r *Registry) Pulled(group string) map[Queue]int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	fed := map[Queue]int64{}
	if g := r.groups[group]; g != nil {
		for name, q := range g.queues {
			for _, reader := range q.readers {
				if reader.active {
					fed[name] = max(fed[name], reader.fed)
				}
			}
		}
	}
	return fed
}

// Sender is a connection's part in a producer group.
type Sender struct {
	Producer Producer
	Group    string
	// ClientID is empty until its first heartbeat.
	ClientID string
}

// Senders returns those of a group, or of all groups if it is "".
func (r *Producers) Senders(group string) (senders []Sender) {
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
