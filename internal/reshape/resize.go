package reshape

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
)

const (
	// closeBehind is the age of unread messages at which consumers count as keeping
	// up. They commit every 5 s.
	closeBehind = 15 * time.Second
	// undoPatience bounds the lifting of a pause after an interruption.
	undoPatience = 10 * time.Second
	// pauseMargin is how long a pause outlasts the wait of a command that has died.
	pauseMargin = 20 * time.Second
)

// Wish is the shape that a topic should have.
type Wish struct {
	Topic string
	// Queues is the number on each group.
	Queues int32
	// On names the groups. Without any, they are those that take its sends now.
	On []string
	// Ordered makes the topic ordered, if it is not.
	Ordered bool
}

// Resize gives a topic another shape, and returns its queues by group.
func (c *Cluster) Resize(ctx context.Context, wish Wish) (map[string]int32, error) {
	plans, err := c.survey(ctx, []string{wish.Topic})
	if err != nil {
		return nil, err
	}
	p, target := plans[0], map[string]int32{}
	if len(wish.On) == 0 {
		wish.On = slices.DeleteFunc(slices.Collect(maps.Keys(p.current)), func(name string) bool { return slices.Contains(c.Without, name) })
	}
	for _, name := range wish.On {
		target[name] = wish.Queues
	}
	if err := c.aim(p, target); err != nil {
		return nil, err
	}
	switch {
	case !p.ordered && !p.paused && !wish.Ordered:
		return target, c.resizeFreely(ctx, plans)
	case !p.paused && maps.Equal(p.current, target) && p.readsOnlyTarget():
		return target, c.step(ctx, plans, switchLayout) // No key moves, and no queue goes.
	}
	if err := c.confirmPause("Topic " + p.topic); err != nil {
		return nil, err
	}
	return target, c.resizeInOrder(ctx, plans)
}

func (c *Cluster) confirmPause(subject string) error {
	return c.Confirm(fmt.Sprintf("%s will refuse sends for %v to %v, so that no message overtakes another. Go on?", subject, c.RouteLife, c.RouteLife+c.PausePatience))
}

// resizeFreely never refuses a send. Queues go once nobody writes to them and all is read.
func (c *Cluster) resizeFreely(ctx context.Context, plans []*plan) error {
	shrinks := false
	err := c.step(ctx, plans, func(p *plan, group string, share *broker.Step) {
		share.WriteQueues, share.ReadQueues, share.FirstUse = p.target[group], max(share.ReadQueues, p.target[group]), false
		shrinks = shrinks || share.ReadQueues > share.WriteQueues
	})
	if err != nil || !shrinks {
		return err
	}
	if err := c.outlastRoutes(ctx, time.Now()); err != nil {
		return err
	}
	noneStranded := func() error {
		return c.firstBacklog(ctx, watchOf(plans), func(b broker.Backlog) bool { return b.Stranded })
	}
	if err := c.await(ctx, c.Patience, noneStranded); err != nil {
		return fmt.Errorf("%w\nsends use the new queues, and the old ones can still be read; run this command again to take them away", err)
	}
	before := maps.Clone(plans[0].shares)
	err = c.step(ctx, plans, func(_ *plan, _ string, share *broker.Step) { share.ReadQueues = share.WriteQueues })
	if err = cmp.Or(err, noneStranded()); err == nil {
		return nil
	}
	// A producer that cannot reach a name server has sent to an old queue after all.
	return errors.Join(err, c.undo(ctx, plans, func(_ *plan, group string, share *broker.Step) {
		share.ReadQueues = before[c.group(group)].ReadQueues
	}))
}

// resizeInOrder refuses sends from before the last message under the old layout is
// consumed until no producer has that layout any more. A broker cannot tell by a
// send which layout its producer has, so there is no way without a pause.
//
// The pause ends by itself if the command dies, except around the switch, when
// groups may disagree about the layout.
func (c *Cluster) resizeInOrder(ctx context.Context, plans []*plan) error {
	// A run before this one may have switched some groups.
	begun := slices.ContainsFunc(plans, func(p *plan) bool { return p.paused })
	err := c.await(ctx, c.Patience, func() error {
		return c.firstBacklog(ctx, watchOf(plans), func(b broker.Backlog) bool {
			return b.Age > closeBehind || b.Kind == broker.BacklogHeld || b.Kind == broker.BacklogUnclaimed
		})
	})
	if err != nil && !begun {
		return err
	}
	if err == nil {
		err = c.pauseAndEmpty(ctx, plans, begun)
	}
	if err != nil && !begun {
		if undoErr := c.undo(ctx, plans, resume); undoErr != nil {
			return stillPaused(errors.Join(err, undoErr))
		}
		return fmt.Errorf("%w\nnothing was resized, and sends go on", err)
	}
	if err == nil {
		err = c.step(ctx, plans, switchLayout)
	}
	if err == nil {
		err = c.step(ctx, plans, pauseFor(c.RouteLife+pauseMargin))
	}
	if err != nil {
		return stillPaused(err)
	}
	if err = c.outlastRoutes(ctx, time.Now()); err == nil {
		err = c.step(ctx, plans, resume)
	}
	if err != nil {
		return fmt.Errorf("%w\nthe new queues are in place, and take sends within %v", err, c.RouteLife+pauseMargin)
	}
	return nil
}

// pauseAndEmpty leaves the topics with nothing to consume, in a pause that has no end.
func (c *Cluster) pauseAndEmpty(ctx context.Context, plans []*plan, begun bool) error {
	pauses := []time.Duration{c.PausePatience + pauseMargin, 0}
	if begun {
		pauses = pauses[1:]
	}
	// The first pause may run out unnoticed, so only the look after the last one counts.
	for _, d := range pauses {
		if err := c.step(ctx, plans, pauseFor(d)); err != nil {
			return err
		}
		if err := c.await(ctx, c.PausePatience, func() error { return c.firstBacklog(ctx, watchOf(plans), anyBacklog) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) undo(ctx context.Context, plans []*plan, change change) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoPatience)
	defer cancel()
	return c.step(ctx, plans, change)
}

// pauseFor has no end if d is 0.
func pauseFor(d time.Duration) change {
	return func(_ *plan, _ string, share *broker.Step) { share.Order.Paused, share.PauseFor = true, d }
}

func switchLayout(p *plan, group string, share *broker.Step) {
	share.ReadQueues, share.WriteQueues = p.target[group], p.target[group]
	share.Ordered, share.FirstUse, share.Order.Layout = true, false, broker.Layout(p.target)
}

func resume(_ *plan, _ string, share *broker.Step) { share.Order.Paused = false }

func stillPaused(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\nthe topic may refuse sends until this command has run to its end; run it again", err)
}
