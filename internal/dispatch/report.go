package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"

	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/refusal"
	"github.com/apogeemq/apogee/internal/store"
)

// Groups returns those that have members, in no order.
func (p *Dispatcher) Groups() []string { return p.members.Groups() }

// Count returns how many members a group has.
func (p *Dispatcher) Count(group string) int { return p.members.Count(group) }

// Members returns a group's members, sorted.
func (p *Dispatcher) Members(group string) []pop.Member { return p.members.Of(group) }

// Standings visits, by queue, the counts of each topic that a group has received from.
func (p *Dispatcher) Standings(group string, visit func(topic string, standings map[int32]pop.Standing)) error {
	return p.eachFeed(group, func(f *feed) { visit(f.topic.Name, f.Standings()) })
}

// InFlight counts the messages that each of a group's members has, by client id.
func (p *Dispatcher) InFlight(group string) (map[string]int64, error) {
	counts := map[string]int64{}
	return counts, p.eachFeed(group, func(f *feed) { f.CountInFlight(counts) })
}

// eachFeed calls visit, in the draft, for each of a group's feeds once its counts are true.
// It does not touch the draft if there is none.
func (p *Dispatcher) eachFeed(group string, visit func(*feed)) error {
	feeds, err := p.storedFeeds(store.FeedsOf(group))
	for _, stored := range feeds {
		for again := true; again && err == nil; {
			again = false
			err = p.withFeed(stored, func(d *store.Draft, f *feed) error {
				if again = !f.Lapse(d.Now()); !again {
					visit(f)
				}
				return nil
			})
		}
	}
	if errors.Is(err, store.ErrReadOnly) {
		return nil // Only a leader knows more than the offsets tell.
	}
	return err
}

// Unfinished returns the message at an offset, if the group is working on it message by message.
func (p *Dispatcher) Unfinished(name string, queue group.Queue, offset int64) (message.Stored, error) {
	var v revisit
	var found bool
	_, err := p.store.Change(func(d *store.Draft) error {
		f, err := p.knownFeed(d, name, d.Topic(queue.Topic))
		if f != nil {
			v.Entry, found = f.At(queue.Queue, offset)
		}
		return err
	})
	if found {
		p.reread(&v, queue.Topic, netip.AddrPort{})
	}
	if err = cmp.Or(err, v.err); err == nil && v.message == nil {
		err = fmt.Errorf("%w: group %.127s is not working on offset %d of queue %d", refusal.ErrNoMessage, name, offset, queue.Queue)
	}
	return v.message, err
}
