package coordinator

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/rebalance"
	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	// NoOffset says that a group has committed nothing in a queue.
	NoOffset = -1

	maxNoteSize = 4096
	// offsetsPerChange is how many one change takes, while sends wait for the draft.
	offsetsPerChange = 512
)

// Offset is the next that a group reads in a queue, with what its client stored beside it.
type Offset struct {
	Topic    string
	Queue    int32
	Offset   int64
	Metadata string
	// Err is the outcome. One that is set beforehand has the offset passed over.
	Err error
}

// Committer is who commits. Its generation is negative if it is no member.
type Committer struct {
	rebalance.Identity
	rebalance.Client
	Generation int32
}

func noteKey(group string, t *store.DraftTopic, queue int32) state.Key {
	return store.CommitNotesOf(group).Number(uint64(t.ID)).Number(uint64(queue))
}

func hasQueue(t *store.DraftTopic, queue int32) bool {
	return t != nil && 0 <= queue && queue < t.Queues
}

// eachOffset sets the outcome of each offset. The group is asked anew for each change, since it may have moved on.
func (c *Coordinator) eachOffset(name string, offsets []Offset,
	admit func(*store.Draft, *group, time.Time) error, do func(*store.Draft, *store.DraftTopic, *Offset) error,
) (*store.Commit, error) {
	var epoch uint64
	for {
		part := offsets[:min(len(offsets), offsetsPerChange)]
		commit, err := c.step(name, func(d *store.Draft, g *group, now time.Time) error {
			// The last commit vouches for the earlier ones only under the same lead.
			if epoch = cmp.Or(epoch, d.Epoch()); epoch != d.Epoch() {
				return store.ErrReadOnly
			}
			if err := admit(d, g, now); err != nil {
				return err
			}
			for i := range part {
				if o := &part[i]; o.Err == nil {
					o.Err = do(d, d.Topic(o.Topic), o)
				}
			}
			return nil
		})
		if offsets = offsets[len(part):]; len(offsets) == 0 || err != nil {
			return commit, err
		}
	}
}

// Commit stores offsets, which may go back. An error is for all of them.
func (c *Coordinator) Commit(name string, by Committer, offsets []Offset) (*store.Commit, error) {
	who := NameOf(by.Client)
	var allowance bookmark.Allowance
	return c.eachOffset(name, offsets, func(d *store.Draft, g *group, now time.Time) error {
		allowance = bookmark.Allowance{Draft: d, Group: name}
		if err := g.MayCommit(now, by.Identity, by.Generation); err != nil {
			return err
		}
		if g.Len() == 0 && c.host.HasOthers(name) {
			return errors.Join(rebalance.ErrUnknownMember, otherKind(name))
		}
		return nil
	}, func(d *store.Draft, t *store.DraftTopic, o *Offset) error {
		switch {
		case len(o.Metadata) > maxNoteSize:
			return ErrNoteSize
		case t == nil && o.Offset == 0:
			return c.commitStart(&allowance, o)
		case !hasQueue(t, o.Queue):
			return ErrNoQueue
		case o.Offset < 0:
			return forget(d, name, t, o.Queue)
		}
		start := c.unclaimed.earliestStart(queueName{o.Topic, o.Queue}, o.Offset)
		if err := c.host.Commit(d, name, t, o.Queue, start, o.Offset, who); err != nil {
			return err
		}
		if o.Metadata == "" {
			return dropNote(d, noteKey(name, t, o.Queue))
		}
		return notes.Put(d, noteKey(name, t, o.Queue), note{o.Offset, []byte(o.Metadata)})
	})
}

// dropNote writes nothing for the usual commit, which never had one.
func dropNote(d *store.Draft, key state.Key) error {
	_, found, err := notes.Get(d, key)
	if found {
		d.Delete(key)
	}
	return err
}

// forget drops the subscription too. The group stays a reader while it has another offset in the topic.
func forget(d *store.Draft, name string, t *store.DraftTopic, queue int32) error {
	d.Delete(bookmark.Key(name, t.ID, queue))
	bookmark.Unsubscribe(d, name, t.Name)
	return dropNote(d, noteKey(name, t, queue))
}

// committed counts what commitStart has stored as an offset.
func committed(d *store.Draft, name string, t *store.DraftTopic, queue int32) (offset int64, found bool, err error) {
	if offset, found, err = bookmark.Committed(d, name, t.ID, queue); found || err != nil {
		return offset, found, err
	}
	s, _, err := bookmark.SubscriptionOf(d, name, t.Name)
	return 0, bookmark.Start(s.Start) == bookmark.StartFirst, err
}

// Committed fills in the offsets of the given queues. One that does not exist has NoOffset.
// Their metadata takes its bytes from room.
func (c *Coordinator) Committed(name string, offsets []Offset, room *int) (*store.Commit, error) {
	return c.eachOffset(name, offsets, func(*store.Draft, *group, time.Time) error { return nil }, func(d *store.Draft, t *store.DraftTopic, o *Offset) error {
		if o.Offset = NoOffset; !hasQueue(t, o.Queue) {
			return nil
		}
		offset, found, err := committed(d, name, t, o.Queue)
		if !found || err != nil {
			return err
		}
		n, _, err := notes.Get(d, noteKey(name, t, o.Queue))
		if n.Offset != offset {
			n.Text = nil
		}
		if *room -= len(n.Text); *room < 0 {
			return ErrTooMuch
		}
		o.Offset, o.Metadata = offset, string(n.Text)
		return err
	})
}

// Queues returns those in which a group has committed, by topic and number.
func (c *Coordinator) Queues(name string) (offsets []Offset, err error) {
	err = bookmark.EachOffset(c.store, name, func(topic string, queue int32, _ int64) {
		offsets = append(offsets, Offset{Topic: topic, Queue: queue})
	})
	slices.SortStableFunc(offsets, func(a, b Offset) int { return cmp.Compare(a.Topic, b.Topic) })
	return offsets, err
}

// DeleteOffsets forgets a group's place in queues of topics that no member subscribes to.
func (c *Coordinator) DeleteOffsets(name string, offsets []Offset) (*store.Commit, error) {
	var subscribed map[string]bool
	return c.eachOffset(name, offsets, func(_ *store.Draft, g *group, _ time.Time) error {
		if c.host.HasOthers(name) || g.Len() > 0 && g.Header().ProtocolType != rebalance.Consumers {
			return ErrNotEmpty
		}
		subscribed = map[string]bool{}
		for _, m := range g.Members() {
			for _, topic := range rebalance.Subscription(m.Protocols[0].Metadata) {
				subscribed[topic] = true
			}
		}
		return nil
	}, func(d *store.Draft, t *store.DraftTopic, o *Offset) error {
		switch {
		case !hasQueue(t, o.Queue):
			return ErrNoQueue
		case subscribed[o.Topic]:
			return ErrSubscribed
		}
		return forget(d, name, t, o.Queue)
	})
}
