package dispatch

import (
	"cmp"
	"fmt"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/refusal"
	"github.com/apogeemq/apogee/internal/store"
)

// lineUpAtOnce is how far a search reads ahead, past message groups that are busy.
const lineUpAtOnce = 512

// round is one look at one topic. It plans in the draft, reads outside it, so that the
// draft is not held while the disk is, and then takes what still fits the plan.
type round struct {
	*reception
	topic string

	feed   *feed
	config store.Group
	wants  pop.Wants
	stated bool // The plan has changed them.
	// sieve passes what any consumer of the group wants.
	sieve filter.Filter
	// limit is how many new messages to read.
	limit int

	due   []revisit
	fresh []stretch
}

// stretch is the part of a queue after its cursor.
type stretch struct {
	queue  int32
	cursor int64
	// since is the time at which to start a queue without a cursor.
	since int64
	// expected is about how many bytes a read will bring, which spares growing its buffer.
	expected int

	from, next int64
	messages   store.Messages
}

func (rc *reception) round(topic string) error {
	r := round{reception: rc, topic: topic}
	commit, err := rc.dispatcher.change(r.plan)
	if err == nil && r.stated {
		err = Settled{Commit: commit}.Wait()
	}
	if err != nil || len(r.due)+len(r.fresh) == 0 {
		return err
	}
	readErr := r.read()
	before := len(rc.got)
	commit, err = rc.dispatcher.change(r.take)
	if err != nil {
		rc.got = rc.got[:before]
	} else if len(rc.got) > before {
		rc.commits = append(rc.commits, commit)
	}
	return cmp.Or(err, readErr)
}

func (r *round) isOrdered() bool { return r.Ordered || r.config.Ordered }

// readsRetries reports whether the topic is looked at only for the retries of the one that was asked for.
func (r *round) readsRetries() bool { return r.topic != r.Topic }

func (r *round) plan(d *store.Draft) (err error) {
	p, t := r.dispatcher, d.Topic(r.topic)
	if r.config, err = p.host.MayRead(d, r.Group, r.Topic); err != nil {
		return err
	}
	if r.stated, err = p.stateWant(&bookmark.Allowance{Draft: d, Group: r.Group}, r.Topic, r.want, cmp.Or(r.Start, bookmark.StartLast)); err != nil {
		return err
	}
	g := p.group(d, r.Group)
	if r.wants = g.wants[r.Topic]; r.offered == nil {
		r.offered = g.nextOffer()
	}
	if t == nil || !t.Readable || r.config.Paused || !r.isMember() {
		return nil
	}
	if r.feed, err = p.openFeed(d, r.Group, t); err != nil {
		return err
	}
	if r.holder.Call != 0 {
		r.feed.RefundCall(d.Now(), r.holder.Call)
		if err := r.feed.save(d, nil); err != nil {
			return err
		}
	}
	due, nextDue := r.feed.Due(d.Now(), r.accepts, r.room())
	for _, e := range due {
		r.due = append(r.due, revisit{Entry: e})
	}
	r.nextDue = min(r.nextDue, nextDue)
	return r.planFresh(d, t)
}

// accepts reports whether this consumer should look at what is set aside for an audience.
func (r *round) accepts(a pop.Audience) bool {
	if r.readsRetries() {
		return a == pop.Anyone || a == pop.AudienceOf([]byte(r.Topic))
	}
	return a == r.want.Audience || !r.wants.Includes(a)
}

func (r *round) planFresh(d *store.Draft, t *store.DraftTopic) error {
	f := r.feed
	if r.limit = r.room() - len(r.due); r.limit == 0 {
		return nil
	}
	if !r.readsRetries() {
		r.sieve = r.wants.Filter()
	}
	if r.isOrdered() && r.searches > 0 {
		r.limit = lineUpAtOnce
	}
	first := f.firstQueue
	for i, found := int32(0), int64(0); i < t.ReadQueues && found < int64(r.limit); i++ {
		queue := (first + i) % t.ReadQueues
		s := stretch{queue: queue, cursor: f.Next(queue)}
		if t.End(queue) <= max(s.cursor, 0) {
			continue
		}
		applied := r.dispatcher.store.Queue(t.Name, queue).Max - max(s.cursor, 0)
		if applied <= 0 {
			continue
		}
		if s.cursor == pop.Unstarted {
			var err error
			if _, s.since, err = bookmark.Of(d, r.Group, t.Name, queue); err != nil {
				return err
			}
		}
		if r.sieve == nil {
			s.expected = int(min(applied, int64(r.limit)-found)) * f.messageSize
		}
		r.fresh, found, f.firstQueue = append(r.fresh, s), found+applied, queue+1
	}
	limit := r.dispatcher.openLimit(f)
	if len(r.fresh) == 0 || limit == "" {
		return nil
	}
	if r.fresh = nil; len(r.due) > 0 {
		return nil
	}
	r.dispatcher.config.Metrics.Refused(limit)
	return fmt.Errorf("%w: a group has %d unacknowledged messages of a topic at most, all groups %d, and an account its share of those; acknowledge some first",
		refusal.ErrLimit, maxOpenInFeed, maxOpen)
}

// read goes on past a queue that cannot be read, and returns the first such error.
func (r *round) read() (err error) {
	budget := receiveBytes - r.bytes
	for i := range r.due {
		if budget <= 0 {
			r.due = r.due[:i]
			break
		}
		r.dispatcher.reread(&r.due[i], r.topic, r.Host)
		budget -= len(r.due[i].message)
	}
	for i := range r.fresh {
		if budget <= 0 || r.limit <= 0 {
			r.fresh = r.fresh[:i]
			break
		}
		s := &r.fresh[i]
		s.messages = store.Messages{Data: make([]byte, 0, min(s.expected, budget)), Host: r.Host, MaxCount: r.limit, MaxBytes: budget}
		err = cmp.Or(err, r.readStretch(s))
		budget, r.limit = budget-len(s.messages.Data), r.limit-s.messages.Count
	}
	return err
}

func (r *round) readStretch(s *stretch) error {
	s.from, s.next = s.cursor, s.cursor
	_, err := store.WithQueue(r.dispatcher.store, r.topic, s.queue, func(q store.Queue) (_ struct{}, err error) {
		from := max(s.cursor, q.Min)
		if s.cursor == pop.Unstarted {
			if from, err = r.dispatcher.store.OffsetAt(q, s.since); err != nil {
				return struct{}{}, err
			}
		}
		s.from = from
		if s.next, err = r.dispatcher.store.Read(&s.messages, q, from, r.sieve); s.messages.Count > 0 {
			err = nil // The next round starts at the trouble, and reports it.
		}
		return struct{}{}, err
	})
	return err
}
