package console

import (
	"cmp"
	"context"
	"iter"
	"math"
	"net/url"
	"strconv"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
)

func deadLetterGroup(d admin.DeadLetters) string { return d.Group }

func addDeadLetters(sum *admin.DeadLetters, part admin.DeadLetters) {
	sum.Waiting, sum.Replayed = sum.Waiting+part.Waiting, sum.Replayed+part.Replayed
	if sum.Oldest.IsZero() || !part.Oldest.IsZero() && part.Oldest.Before(sum.Oldest) {
		sum.Oldest = part.Oldest
	}
}

func listDeadLetterGroups(v *visit) error {
	p, err := listing[admin.DeadLetters]{
		open: func(c *adminclient.Client, query url.Values) iter.Seq2[admin.DeadLetters, error] {
			return c.DeadLetterGroups(v.ctx, query)
		},
		query:   url.Values{"contains": {v.field("q")}},
		compare: func(a, b admin.DeadLetters) int { return cmp.Compare(a.Group, b.Group) },
		cursor:  deadLetterGroup, byName: true,
	}.page(v)
	if err != nil {
		return err
	}
	p.Items = fold(p.Items, deadLetterGroup, addDeadLetters)
	return v.render("dead letter groups", say("Dead letters"), p)
}

func deadLetterListing(v *visit) (listing[admin.Message], error) {
	in := input{visit: v}
	l := listing[admin.Message]{
		open: func(c *adminclient.Client, query url.Values) iter.Seq2[admin.Message, error] {
			return c.DeadLetters(v.ctx, v.r.PathValue("group"), query)
		},
		query:   url.Values{"since": {in.time("since")}, "before": {in.time("before")}, "all": {v.field("all")}},
		compare: oldestFirst, cursor: admin.Message.BrowseCursor, abridge: abridgeBody,
	}
	return l, in.err
}

type deadLettersView struct {
	page[admin.Message]
	Group admin.Group
}

func listDeadLetters(v *visit) (err error) {
	var view deadLettersView
	if view.Group, err = v.group(); err != nil {
		return err
	}
	l, err := deadLetterListing(v)
	if err == nil {
		view.page, err = l.page(v)
	}
	v.refuse(err)
	return v.render("dead letters", say("Dead letters of %s", view.Group.Name), view)
}

func replayForm(v *visit) error {
	g, err := v.group()
	if err != nil {
		return err
	}
	return v.render("replay", say("Replay the dead letters of %s", g.Name), g)
}

func replayDeadLetters(v *visit) error {
	in, group := input{visit: v}, v.r.PathValue("group")
	goal := in.number("count", 1, math.MaxInt32)
	rate, err := strconv.ParseFloat(v.field("rate"), 64)
	if inRange := rate >= adminclient.MinReplayRate && rate <= adminclient.MaxReplayRate; err != nil || !inRange {
		in.refuse(say("The rate must be a number from 0.001 to a billion."))
	}
	if err := cmp.Or(in.err, v.confirmed()); err != nil {
		return err
	}
	replayer, err := adminclient.NewReplayer(v.ctx, v.brokers, group, time.Time{})
	if err != nil {
		return err
	}
	if goal = min(goal, replayer.Waiting()); goal == 0 {
		return say("No dead letter is waiting.")
	}
	err = v.begin(say("Replaying dead letters to %s", group), func(ctx context.Context, update func(func(*job))) error {
		progress := func(replayed int64) { update(func(j *job) { j.Done, j.Total = replayed, goal }) }
		progress(0)
		_, err := replayer.Run(ctx, goal, rate, progress)
		return err
	})
	if err != nil {
		return err
	}
	return v.redirect(pathTo("dead-letters", group))
}
