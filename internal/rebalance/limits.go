package rebalance

import (
	"fmt"
	"time"
	"unicode/utf8"
)

// The limits of one group.
const (
	MinSessionTimeout, MaxSessionTimeout = 6 * time.Second, 30 * time.Minute
	// MaxMembers counts the ids that are given out and not yet used, too.
	MaxMembers = 2000
	// MaxSize bounds a group's Size, and with it the leader's answer and the entry that saves a generation.
	MaxSize = 8 << 20

	maxProtocols = 16
	maxNameSize  = 255

	// These stand for the memory that is not a client's bytes.
	memberOverhead, promiseSize, departureSize = 1 << 10, 512, 1 << 10
)

// Size estimates the bytes that the group holds.
func (g *Group) Size() int {
	return g.size + len(g.promised)*promiseSize + len(g.departures)*departureSize
}

func (t *Terms) size() int {
	size := memberOverhead
	for _, p := range t.Protocols {
		size += len(p.Name) + len(p.Metadata)
	}
	return size
}

func (m *Member) size() int { return m.Terms.size() + len(m.Assignment) }

// Room reports whether the owner lets a group's Size grow by so much.
type Room func(more int) bool

func (g *Group) checkRoom(room Room, more int) error {
	switch {
	case more <= 0:
		return nil
	case g.Size()+more > MaxSize:
		return fmt.Errorf("%w: its members' subscriptions and assignments take %d MiB at most; use several groups", ErrFull, MaxSize>>20)
	case !room(more):
		return ErrNoRoom
	}
	return nil
}

// isName refuses what would not come back the same from being saved as text.
func isName(text string) bool { return len(text) <= maxNameSize && utf8.ValidString(text) }

func (j *Join) check() error {
	switch {
	case j.SessionTimeout < MinSessionTimeout || j.SessionTimeout > MaxSessionTimeout:
		return fmt.Errorf("%w, and is %v", ErrSessionTimeout, j.SessionTimeout)
	case j.ProtocolType == "" || len(j.Protocols) == 0:
		return fmt.Errorf("%w: the request names none", ErrInconsistent)
	case len(j.Protocols) > maxProtocols:
		return fmt.Errorf("%w: a member offers %d assignors at most", ErrMalformed, maxProtocols)
	}
	valid := isName(j.InstanceID) && isName(j.ProtocolType)
	for _, p := range j.Protocols {
		valid = valid && isName(p.Name)
	}
	if !valid {
		return fmt.Errorf("%w: group.instance.id and the names of protocols are text of up to %d bytes", ErrMalformed, maxNameSize)
	}
	return nil
}
