package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/refusal"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	// MaxReceive is the most messages that one receive gets.
	MaxReceive = 32
	// MaxInvisible is the longest that a consumer may ask to have a message for.
	MaxInvisible = 12 * time.Hour

	// A receive takes no further message once it has this many bytes.
	receiveBytes = 1 << 20
	// searchAtLeast is how many rounds even a receive that may not wait spends on
	// messages that are not for it.
	searchAtLeast = 64
	// lookAgain is how soon a waiting receive notices what nothing signals: a resume,
	// a jump of the clock, or a lost lead.
	lookAgain = time.Second
)

// Receive asks for messages of a topic, from any of its queues.
type Receive struct {
	Group, Topic string
	group.Origin
	Expression filter.Expression
	// Max is cut to MaxReceive.
	Max int
	// Invisible is how long no other receive gets the messages. With Renew that lasts
	// for as long as the client is a member instead.
	Invisible time.Duration
	Renew     bool
	// AttemptID, with Renew, is the same for a receive that is repeated because its
	// answer was lost. It then gets those messages again.
	AttemptID string
	// Wait is how long to wait for a first message.
	Wait time.Duration
	// Host is the broker's address as the consumer knows it.
	Host netip.AddrPort
	// Start is StartLast unless it is given.
	Start bookmark.Start
	// Ordered keeps the order of message groups even if the group's settings do not ask for it.
	Ordered bool
	// Classic marks a Remoting consumer, which pulls its group's retry topic itself.
	Classic bool
}

// Delivery is a message that a consumer has been given.
type Delivery struct {
	// Message may be a copy in the group's retry topic.
	Message message.Stored
	Receipt pop.Receipt
	// Attempt counts its deliveries, from 1.
	Attempt int32
}

// reception is a Receive that is being served.
type reception struct {
	*Receive
	dispatcher *Dispatcher
	want       pop.Want
	holder     *pop.Holder

	got     []Delivery
	bytes   int
	commits []*store.Commit

	// What the last look has found, if it was not a message: whether to look again at
	// once, and otherwise what to wait for.
	progressed bool
	offered    <-chan struct{}
	nextDue    int64
	// searches counts the looks that have progressed.
	searches int
}

// Receive gives a consumer messages that no other in its group gets meanwhile. Unlike
// other changes it blocks: for a first message, and then until their delivery is logged.
// It returns none if ctx ends or the wait is over.
func (p *Dispatcher) Receive(ctx context.Context, r *Receive) ([]Delivery, error) {
	rc, err := p.admitReceive(r)
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(r.Wait)
	if err = rc.search(ctx, deadline); err == nil && len(rc.got) == 0 && r.Wait > 0 {
		err = rc.await(ctx, deadline)
	}
	if len(rc.got) == 0 {
		return nil, err
	}
	for _, commit := range rc.commits {
		if err := (Settled{Commit: commit}).Wait(); err != nil {
			return nil, err
		}
	}
	select {
	case <-ctx.Done():
		p.Undeliver(r, rc.got)
		return nil, nil
	default:
		p.config.Metrics.Delivered(r.Group, r.Topic, len(rc.got), rc.bytes)
		return rc.got, nil
	}
}

func (p *Dispatcher) admitReceive(r *Receive) (*reception, error) {
	if err := errors.Join(naming.CheckGroup(r.Group), naming.CheckTopic(r.Topic), naming.CheckClientID(r.ClientID)); err != nil {
		return nil, err
	}
	if r.Max < 1 {
		return nil, fmt.Errorf("%w: a receive asks for 1 to %d messages, not %d", refusal.ErrInvalid, MaxReceive, r.Max)
	}
	if err := checkInvisible(r.Invisible, time.Millisecond); err != nil && !r.Renew {
		return nil, err
	}
	want, err := pop.NewWant(r.Expression)
	if err != nil {
		return nil, err
	}
	if _, err := p.host.Route(r.Topic); err != nil {
		return nil, err
	}
	member := pop.Member{ClientID: r.ClientID, Address: r.Address, Release: r.Release, Push: r.Renew || r.Classic}
	holder := p.members.Receives(time.Now(), r.Group, p.config.Sharer, member, r.Topic, want.Expression)
	if holder == nil {
		return nil, p.refuseMember()
	}
	if r.Renew {
		holder = &pop.Holder{ClientID: holder.ClientID, Renews: true}
		if r.AttemptID != "" {
			holder.Call = pop.Call(xxh3.HashString(r.ClientID+"\x00"+r.Topic+"\x00"+r.AttemptID) | 1)
		}
	}
	return &reception{Receive: r, dispatcher: p, want: want, holder: holder}, nil
}

func checkInvisible(invisible, least time.Duration) error {
	if invisible < least || invisible > MaxInvisible {
		return fmt.Errorf("%w: an invisible time is from %v to 12 hours, not %v", refusal.ErrInvalid, least, invisible)
	}
	return nil
}

// isMember is false once the client has left, which ends its receives.
func (rc *reception) isMember() bool { return rc.dispatcher.members.Has(rc.Group, rc.ClientID) }

func (rc *reception) room() int {
	if rc.bytes >= receiveBytes {
		return 0
	}
	return min(rc.Max, MaxReceive) - len(rc.got)
}

// search looks until it has a message or there is nothing left to look at.
func (rc *reception) search(ctx context.Context, deadline time.Time) error {
	for ctx.Err() == nil {
		if err := rc.look(ctx); err != nil || len(rc.got) > 0 || !rc.progressed {
			return err
		}
		if rc.searches++; rc.searches >= searchAtLeast && !time.Now().Before(deadline) {
			break
		}
	}
	return nil
}

// look has a topic to itself, since receives side by side would read the same messages.
func (rc *reception) look(ctx context.Context) error {
	leave, err := rc.dispatcher.turns.take(ctx, turnKey{group: rc.Group, topic: rc.Topic}, nil)
	if leave == nil {
		return err
	}
	defer leave()
	rc.progressed, rc.offered, rc.nextDue = false, nil, math.MaxInt64
	if retry := rc.retryTopic(); retry != "" && rc.dispatcher.store.Topic(retry) != nil {
		err = rc.round(retry)
	}
	if rc.room() > 0 {
		err = cmp.Or(rc.round(rc.Topic), err)
	}
	return err
}

// retryTopic holds what classic consumers have failed, and dead letters that are replayed.
func (rc *reception) retryTopic() string {
	if retry := naming.RetryTopic(rc.Group); !rc.Classic && rc.Topic != retry {
		return retry
	}
	return ""
}

// await lets only one of the receives that want the same watch for it. The others
// queue behind, so a message wakes one or two of them however many wait.
func (rc *reception) await(ctx context.Context, deadline time.Time) error {
	over := time.NewTimer(time.Until(deadline))
	defer over.Stop()
	leave, err := rc.dispatcher.turns.take(ctx, turnKey{rc.Group, rc.Topic, rc.want.Audience, rc.Classic}, over.C)
	if leave == nil {
		return err
	}
	defer leave()
	for ctx.Err() == nil && time.Now().Before(deadline) && err == nil && len(rc.got) == 0 && rc.isMember() {
		err = rc.watch(ctx, deadline)
	}
	return err
}

// watch searches, and if that finds nothing waits for a reason to search again.
func (rc *reception) watch(ctx context.Context, deadline time.Time) error {
	p, arrived := rc.dispatcher, make(chan struct{}, 1)
	for _, topic := range []string{rc.Topic, rc.retryTopic()} {
		if topic != "" {
			defer p.store.Unwatch(p.store.WatchTopic(topic, func() { nap.Wake(arrived) }))
		}
	}
	if err := rc.search(ctx, deadline); err != nil || len(rc.got) > 0 || !rc.isMember() {
		return err
	}
	untilDue := time.Duration(min(rc.nextDue-p.config.Clock().UnixMilli(), lookAgain.Milliseconds())) * time.Millisecond
	timer := time.NewTimer(min(untilDue, time.Until(deadline)))
	defer timer.Stop()
	select {
	case <-arrived:
	case <-rc.offered:
	case <-timer.C:
	case <-ctx.Done():
	}
	return nil
}

// Undeliver takes back deliveries that have not reached their consumer. They cost no attempt.
func (p *Dispatcher) Undeliver(r *Receive, deliveries []Delivery) {
	// If this fails the messages return all the same, when their invisible time ends.
	_, _ = p.change(func(d *store.Draft) (err error) {
		for _, delivery := range deliveries {
			if f := p.loaded(d, r.Group, claimedTopic(d, r.Group, r.Topic, delivery.Receipt)); f != nil {
				f.Refund(d.Now(), delivery.Receipt)
				err = f.save(d, err)
			}
		}
		return err
	})
}
