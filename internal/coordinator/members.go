package coordinator

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/rebalance"
	"github.com/apogeemq/apogee/internal/store"
)

// maxTextSize is how much is kept of a client's id, and of its reason for leaving.
const maxTextSize = 255

func shorten(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxTextSize)], ""))
}

// later runs a request that the group may answer only in a later step. It calls answer
// once, when the outcome is durable. If ask fails, it must not have asked the group.
func later[A any](c *Coordinator, name string, answer func(A, error), ask func(*store.Draft, *group, time.Time, func(A, error)) error) {
	asked := false
	_, err := c.step(name, func(d *store.Draft, g *group, now time.Time) error {
		err := ask(d, g, now, func(a A, refusal error) {
			c.countRefusal(refusal)
			c.answers = append(c.answers, func(unknown error) { answer(a, cmp.Or(unknown, refusal)) })
		})
		asked = err == nil
		return err
	})
	if !asked {
		answer(*new(A), err)
	}
}

func (c *Coordinator) countRefusal(err error) {
	switch {
	case errors.Is(err, rebalance.ErrFull):
		c.metrics.Refused("kafka-group-size")
	case errors.Is(err, rebalance.ErrNoRoom):
		c.metrics.Refused("kafka-members")
	}
}

// Join creates the group if need be. It calls answer once, from any goroutine, when
// the member is part of a durable generation or cannot be. That must not block.
func (c *Coordinator) Join(name string, j rebalance.Join, answer func(rebalance.Joined, error)) {
	if j.ClientID = shorten(j.ClientID); j.ID == "" {
		// Assignors sort by id, so those of a static member begin alike.
		j.FreshID = cmp.Or(j.InstanceID, j.ClientID) + "-" + rand.Text()
	}
	later(c, name, answer, func(d *store.Draft, g *group, now time.Time, answer func(rebalance.Joined, error)) error {
		if g.Len() == 0 && c.host.HasOthers(name) {
			return otherKind(name)
		}
		if err := c.host.Ensure(d, name); err != nil {
			return err
		}
		g.Join(now, j, c.roomFor(g), answer)
		return nil
	})
}

func otherKind(name string) error {
	return fmt.Errorf("%w: group %s has RocketMQ members online; stop them, or use another group.id", ErrOtherKind, name)
}

// Sync answers as Join does, with a member's assignment. The group becomes a reader of
// the topics that its leader assigns, as far as that may read them.
func (c *Coordinator) Sync(name string, s rebalance.Sync, mayRead func(topic string) bool, answer func(rebalance.Synced, error)) {
	topics, unborn := map[string]bool{}, 0
	for _, assignment := range s.Assignments {
		for topic := range rebalance.Partitions(assignment) {
			if topics[topic] || naming.CheckTopic(topic) != nil || !mayRead(topic) {
				continue
			}
			if c.store.Topic(topic) == nil {
				if unborn++; unborn > bookmark.MaxUnborn {
					continue
				}
			}
			topics[topic] = true
		}
	}
	later(c, name, answer, func(d *store.Draft, g *group, now time.Time, answer func(rebalance.Synced, error)) error {
		before := g.Header()
		if before.State == rebalance.Completing && before.Leader == s.ID && before.ProtocolType == rebalance.Consumers {
			allowance := bookmark.Allowance{Draft: d, Group: name}
			for topic := range topics {
				if err := assigned(&allowance, topic); err != nil {
					return err
				}
			}
		}
		if g.Sync(now, s, c.roomFor(g), answer); before.State != rebalance.Stable && g.Header().State == rebalance.Stable {
			c.metrics.Rebalanced(name)
		}
		return nil
	})
}

// Heartbeat keeps a member's session.
func (c *Coordinator) Heartbeat(name string, who rebalance.Identity, generation int32) (*store.Commit, error) {
	return c.step(name, func(_ *store.Draft, g *group, now time.Time) error { return g.Heartbeat(now, who, generation) })
}

// Leaver is a member that goes, or that an operator removes.
type Leaver struct {
	rebalance.Identity
	Reason string
	// Err is the outcome.
	Err error
}

// Leave removes members. An error is for all of them.
func (c *Coordinator) Leave(name string, leavers []Leaver) (*store.Commit, error) {
	if len(leavers) > rebalance.MaxMembers {
		return nil, fmt.Errorf("%w: a group has %d members at most", rebalance.ErrMalformed, rebalance.MaxMembers)
	}
	return c.step(name, func(_ *store.Draft, g *group, now time.Time) error {
		for i, l := range leavers {
			leavers[i].Err = g.Leave(now, l.Identity, shorten(l.Reason))
		}
		return nil
	})
}
