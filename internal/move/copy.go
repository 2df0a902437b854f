package move

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/naming"
)

// copiedAtOnce lets changes share their syncs.
const copiedAtOnce = 8

// Result says what a copy has done with a topic or a group, or would do.
type Result string

// The results.
const (
	Created Result = "created"
	// Changed is for a group that had Apogee's defaults, as one does that its consumers have made.
	Changed Result = "changed"
	// Kept leaves the settings that Apogee has.
	Kept   Result = "kept"
	Failed Result = "failed"
)

// Outcome is one topic's or group's part of a copy.
type Outcome struct {
	Name   string `json:"name"`
	Result Result `json:"result"`
	Note   string `json:"note,omitempty"`
}

func (o *Outcome) failIf(err error) {
	if err != nil {
		o.Result, o.Note = Failed, strings.ReplaceAll(err.Error(), "\n", "; ")
	}
}

// TopicCopy is a topic with the settings that RocketMQ's call for.
type TopicCopy struct {
	Outcome
	// Queues are on each broker group, and together at least as many as RocketMQ has.
	Queues   int32 `json:"queues"`
	Readable bool  `json:"readable"`
	// Writable is off for an ordered topic, since a longer list of queues would move its keys.
	Writable bool `json:"writable"`
	Ordered  bool `json:"ordered"`
}

// GroupCopy is a group with RocketMQ's settings.
type GroupCopy struct {
	Outcome
	admin.GroupChange
	// Topics are those that it reads, each of which it begins in Apogee at the first message.
	Topics []string `json:"topics"`

	unsetOn []*adminclient.Client
}

// Plan is a copy of a catalog, first as it would go and after Apply as it went.
type Plan struct {
	From   []string     `json:"from"`
	Topics []*TopicCopy `json:"topics"`
	Groups []*GroupCopy `json:"groups"`

	targets []*adminclient.Client
}

// Plan compares the catalog with what the broker groups of Apogee's cluster have.
func (c *Catalog) Plan(ctx context.Context, cluster []*adminclient.Client) (*Plan, error) {
	p := &Plan{From: c.Brokers, Topics: []*TopicCopy{}, Groups: []*GroupCopy{}}
	// With one cluster name, the name servers list RocketMQ's brokers too. They have no HTTP port.
	p.targets = slices.DeleteFunc(slices.Clone(cluster), func(b *adminclient.Client) bool {
		return len(b.Addresses) == 0 && slices.Contains(c.Brokers, b.Broker)
	})
	holdings, err := adminclient.Everywhere(p.targets, func(b *adminclient.Client) (holding, error) { return holdingOf(ctx, b) })
	if err != nil {
		return nil, err
	}
	for _, name := range sortedNames(c.topics) {
		p.Topics = append(p.Topics, c.topics[name].plan(name, holdings))
	}
	for _, name := range sortedNames(c.groups) {
		p.Groups = append(p.Groups, c.groups[name].plan(holdings))
	}
	return p, nil
}

// holding is what one of Apogee's broker groups has.
type holding struct {
	topics map[string]admin.Topic
	groups map[string]broker.GroupConfig
}

func holdingOf(ctx context.Context, b *adminclient.Client) (holding, error) {
	h := holding{map[string]admin.Topic{}, map[string]broker.GroupConfig{}}
	for t, err := range b.Topics(ctx, nil) {
		if h.topics[t.Name] = t; err != nil {
			return h, err
		}
	}
	for g, err := range b.Groups(ctx, nil) {
		config := broker.GroupConfig{Name: g.Name, MayConsume: g.MayConsume, MayBroadcast: g.MayBroadcast, MaxRetries: g.MaxRetries, Ordered: g.Ordered}
		for _, delay := range g.RetryDelays {
			config.RetryDelays = append(config.RetryDelays, time.Duration(delay).Milliseconds())
		}
		if h.groups[g.Name] = config; err != nil {
			return h, err
		}
	}
	return h, nil
}

func (t *topic) plan(name string, holdings []adminclient.Answer[holding]) *TopicCopy {
	count := int32(len(holdings))
	c := &TopicCopy{Outcome{Name: name, Result: Kept}, max((t.queues+count-1)/count, 1), t.readable, t.writable && !t.ordered, t.ordered}
	var lacking, unordered, differing, mixing bool
	for _, h := range holdings {
		has, exists := h.Value.topics[name]
		lacking = lacking || !exists
		unordered = unordered || exists && c.Ordered && !has.Ordered && has.Writable
		// Opening an ordered topic is a step of the move.
		differing = differing || exists && (has.WriteQueues != c.Queues || has.Ordered != c.Ordered || has.Readable != c.Readable || has.Writable != c.Writable && !c.Ordered)
		mixing = mixing || exists && has.Writable && c.Ordered
	}
	switch {
	case unordered:
		c.failIf(fmt.Errorf("it takes sends in Apogee as an unordered topic, which would move its keys; run: apogee topic update %s --ordered --no-writable", name))
	case differing:
		c.Note = "Apogee has it with other settings"
	case mixing:
		c.Note = "it takes sends in Apogee"
	case lacking && t.obstacle != nil:
		c.failIf(t.obstacle)
	case lacking:
		c.Result = Created
		c.failIf(naming.CheckTopic(name))
	}
	return c
}

func (g *group) plan(holdings []adminclient.Answer[holding]) *GroupCopy {
	delays := []admin.Duration{}
	for _, ms := range g.RetryDelays {
		delays = append(delays, admin.Duration(time.Duration(ms)*time.Millisecond))
	}
	c := &GroupCopy{
		Outcome: Outcome{Name: g.Name, Result: Kept}, Topics: append([]string{}, sortedNames(g.reads)...),
		GroupChange: admin.GroupChange{MayConsume: &g.MayConsume, MayBroadcast: &g.MayBroadcast, MaxRetries: &g.MaxRetries, Ordered: &g.Ordered, RetryDelays: &delays},
	}
	if g.disagreed {
		c.Note = "RocketMQ's brokers disagree, and these are the settings of " + g.from
	}
	for _, h := range holdings {
		switch has, exists := h.Value.groups[g.Name]; {
		case !exists:
			c.Result, c.unsetOn = Created, append(c.unsetOn, h.Client)
		case sameGroup(has, g.GroupConfig):
		case isDefault(has):
			c.Result, c.unsetOn = Changed, append(c.unsetOn, h.Client)
		default:
			c.Note = "Apogee has it with other settings"
		}
	}
	return c
}

// Apply carries the plan out. What fails is marked, and the rest goes on.
func (p *Plan) Apply(ctx context.Context) {
	// Groups come first, so that no message meets a group that lacks its settings.
	eachAtOnce(p.Groups, func(g *GroupCopy) {
		_, err := adminclient.ChangeAll(ctx, g.unsetOn, http.MethodPut, admin.Path("groups", g.Name), g.GroupChange)
		g.failIf(err)
	})
	eachAtOnce(p.Topics, func(t *TopicCopy) {
		if t.Result == Created {
			_, err := adminclient.CreateTopic(ctx, p.targets, true, t.Name, t.Queues, admin.TopicChange{Readable: &t.Readable, Writable: &t.Writable, Ordered: &t.Ordered})
			t.failIf(err)
		}
	})
	// A consumer that comes before this finds a new topic, which it reads from the beginning anyway.
	eachAtOnce(p.Groups, func(g *GroupCopy) {
		var failure error
		for i := 0; i < len(g.Topics) && g.Result != Failed && failure == nil; i++ {
			_, err := adminclient.ChangeAll(ctx, p.targets, http.MethodPost, admin.Path("groups", g.Name, "start"), admin.Start{Topic: g.Topics[i]})
			if !errors.Is(err, broker.ErrNoTopic) { // The topic's own row tells of that.
				failure = err
			}
		}
		g.failIf(failure)
	})
}

// Err says how much has failed, or would.
func (p *Plan) Err() error {
	failed := 0
	count := func(o Outcome) {
		if o.Result == Failed {
			failed++
		}
	}
	for _, t := range p.Topics {
		count(t.Outcome)
	}
	for _, g := range p.Groups {
		count(g.Outcome)
	}
	if failed == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d topics and groups are not copied; mend what their notes say, or create them yourself, and run this again", failed, len(p.Topics)+len(p.Groups))
}

func eachAtOnce[T any](items []T, do func(T)) {
	var running errgroup.Group
	running.SetLimit(copiedAtOnce)
	for _, item := range items {
		running.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = running.Wait() // None fails.
}
