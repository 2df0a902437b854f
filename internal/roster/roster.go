// Package roster describes who belongs to a broker group. A Roster is never
// changed: each method returns the next version, which takes effect through the log.
package roster

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// Level is the highest level of log records that this release can apply.
	Level = 1
	// MaxMembers bounds a group, slaves included.
	MaxMembers = 16

	// forcedStep puts a forced roster beyond any that its log may yet hold.
	forcedStep = 1 << 20
)

// Card is what a member says of itself.
type Card struct {
	NameServerPort uint16   `json:"nameServerPort"`
	BrokerPort     uint16   `json:"brokerPort"`
	HTTPPort       uint16   `json:"httpPort"`
	GRPCPort       uint16   `json:"grpcPort"`
	KafkaPort      uint16   `json:"kafkaPort"`
	Advertise      []string `json:"advertise,omitempty"`
	// Level is the highest that its release knows.
	Level int `json:"level"`
}

// Member is one process of a group.
type Member struct {
	// ID is made with the data directory, and never used again.
	ID uint64 `json:"id,string"`
	// Address is the host and port at which its peers reach it. A lone broker has none.
	Address string `json:"address"`
	// A member that is neither a Voter nor a Slave gets its vote once it has caught up.
	Voter bool `json:"voter,omitempty"`
	Slave bool `json:"slave,omitempty"`
	// BrokerID is its id in routes while it does not lead. It is never 0.
	BrokerID int  `json:"brokerId"`
	Card     Card `json:"card"`
}

// IsJoining reports whether the member has yet to get the vote that it is meant to have.
func (m Member) IsJoining() bool { return !m.Voter && !m.Slave }

// Roster is one version of a group's membership.
type Roster struct {
	Group   uint64   `json:"group,string"`
	Version uint64   `json:"version"`
	Members []Member `json:"members"` // Oldest first.
	// Level says which kinds of record a leader may write. It rises once every member knows more.
	Level int `json:"level"`

	// Epoch is 0, or the Unix milliseconds of the latest forced promotion. A count would
	// let two members that are forced apart from each other reach the same one.
	Epoch uint64 `json:"epoch,omitempty"`
	Fork  Fork   `json:"fork,omitzero"`
	// Deposed are the addresses that it left behind.
	Deposed []string `json:"deposed,omitempty"`
	// FencedBy is the master of a later epoch. Only the member that met it stores this.
	FencedBy string `json:"fencedBy,omitempty"`
}

// Fork is the last entry that a forced promotion kept, and the epoch that it left.
type Fork struct {
	Epoch uint64 `json:"epoch"`
	Index uint64 `json:"index"`
	Term  uint64 `json:"term"`
}

// NewID returns an id for a member or a group. Raft keeps 0 and the highest for itself.
func NewID() uint64 { return rand.Uint64N(1<<62) + 2 }

// Lone returns the roster of a broker by itself.
func Lone(group, id uint64) *Roster {
	return &Roster{Group: group, Level: 1, Members: []Member{{ID: id, Voter: true, BrokerID: 1}}}
}

// Encode returns the roster as the log stores it.
func (r *Roster) Encode() []byte {
	encoded, _ := json.Marshal(r) // Its types cannot fail.
	return encoded
}

// Decode reads what Encode returned.
func Decode(encoded []byte) (*Roster, error) {
	r := new(Roster)
	return r, json.Unmarshal(encoded, r)
}

// Member returns the member with an id, or nil.
func (r *Roster) Member(id uint64) *Member {
	return r.last(func(m Member) bool { return m.ID == id })
}

// At returns the newest member at an address, or nil.
func (r *Roster) At(address string) *Member {
	return r.last(func(m Member) bool { return m.Address == address })
}

func (r *Roster) last(match func(Member) bool) *Member {
	for _, m := range slices.Backward(r.Members) {
		if match(m) {
			return &m
		}
	}
	return nil
}

// Votes returns the ids of the members that vote, and of the others.
func (r *Roster) Votes() (voters, learners []uint64) {
	for _, m := range r.Members {
		if m.Voter {
			voters = append(voters, m.ID)
		} else {
			learners = append(learners, m.ID)
		}
	}
	return voters, learners
}

func (r *Roster) next() *Roster {
	next := *r
	next.Version, next.Members, next.Deposed = r.Version+1, slices.Clone(r.Members), slices.Clone(r.Deposed)
	return &next
}

// With adds a member, or replaces the one with its id.
func (r *Roster) With(m Member) *Roster {
	next := r.next()
	if i := slices.IndexFunc(next.Members, func(old Member) bool { return old.ID == m.ID }); i >= 0 {
		next.Members[i] = m
		return next
	}
	for m.BrokerID = 1; r.last(func(other Member) bool { return other.BrokerID == m.BrokerID }) != nil; {
		m.BrokerID++
	}
	next.Members = append(next.Members, m)
	next.Deposed = slices.DeleteFunc(next.Deposed, func(address string) bool { return address == m.Address })
	return next
}

// Without removes a member.
func (r *Roster) Without(id uint64) *Roster {
	next := r.next()
	next.Members = slices.DeleteFunc(next.Members, func(m Member) bool { return m.ID == id })
	return next
}

// Upgraded raises the level to the one that all members know. It returns nil if that is no higher.
func (r *Roster) Upgraded() *Roster {
	next := r.next()
	next.Level = slices.MinFunc(r.Members, func(a, b Member) int { return a.Card.Level - b.Card.Level }).Card.Level
	if next.Level <= r.Level {
		return nil
	}
	return next
}

// Forced starts an epoch in which one member, whose log ends at an entry, is the master.
func (r *Roster) Forced(now time.Time, master Member, index, term uint64) *Roster {
	next := r.next()
	for _, m := range r.Members {
		if m.Address != master.Address {
			next.Deposed = append(next.Deposed, m.Address)
		}
	}
	next.Deposed = next.Deposed[max(len(next.Deposed)-MaxMembers, 0):]
	master.Voter, master.Slave = true, false
	next.Version, next.Members = r.Version+forcedStep, []Member{master}
	next.Epoch, next.Fork = max(r.Epoch+1, uint64(now.UnixMilli())), Fork{r.Epoch, index, term}
	return next
}

// Detached returns the roster of a backup: a lone broker that is no part of r's group.
func (r *Roster) Detached(id uint64) *Roster {
	lone := Lone(NewID(), id)
	lone.Version, lone.Level = r.Version+forcedStep, r.Level
	return lone
}
