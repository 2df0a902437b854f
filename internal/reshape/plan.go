package reshape

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/broker"
)

// plan is one topic's way from the queues that it has to those that it should have.
type plan struct {
	topic string
	// current and target are the write queues by broker group.
	current, target map[string]int32
	// shares has what each group that takes part holds now. Steps keep it up to date.
	shares map[*adminclient.Client]broker.TopicConfig
	// model is what a group starts from that lacks the topic.
	model   broker.TopicSettings
	readers []string
	// version is the highest that any group has. Each step raises it.
	version         int64
	ordered, paused bool
}

// survey returns a plan without a target for each of the topics.
func (c *Cluster) survey(ctx context.Context, topics []string) ([]*plan, error) {
	for _, name := range c.Without {
		if g := c.group(name); g != nil && len(g.Remoting) > 0 {
			return nil, fmt.Errorf("%s is up, and would go on taking sends; --without is for a group that is lost, so drain it or stop it", name)
		}
	}
	answers, err := adminclient.Everywhere(c.reachable(), func(g *adminclient.Client) (map[string]broker.Share, error) {
		return post[map[string]broker.Share](ctx, g, "shares", admin.TopicNames{Topics: topics})
	})
	if err != nil {
		return nil, fmt.Errorf("%w\nevery broker group must answer; name one that is lost for good with --without", err)
	}
	routes, err := c.routes(ctx, topics)
	if err != nil {
		return nil, err
	}
	var plans []*plan
	for _, topic := range topics {
		p := &plan{topic: topic, current: routes[topic], shares: map[*adminclient.Client]broker.TopicConfig{}}
		for _, answer := range answers {
			if share, has := answer.Value[topic]; has {
				p.note(answer.Client, share)
			}
		}
		if len(p.shares) == 0 {
			return nil, fmt.Errorf("%w: %s; see apogee topic list", broker.ErrNoTopic, topic)
		}
		// Each step raises the version, which must not revive the layout of a group that has missed a resize.
		for g, share := range p.shares {
			share.Order.Layout = p.model.Order.Layout
			p.shares[g] = share
		}
		slices.Sort(p.readers)
		plans, p.readers = append(plans, p), slices.Compact(p.readers)
	}
	return plans, nil
}

func (p *plan) note(g *adminclient.Client, share broker.Share) {
	if len(p.shares) == 0 || share.Order.Version > p.version || share.Order.Version == p.version && share.Order.Layout != "" {
		p.model, p.version = share.TopicSettings, share.Order.Version
	}
	p.shares[g], p.readers = share.TopicConfig, append(p.readers, share.Readers...)
	p.ordered, p.paused = p.ordered || share.Ordered, p.paused || share.Order.Paused
}

// aim sets the target, and brings in the groups that lack the topic.
func (c *Cluster) aim(p *plan, target map[string]int32) error {
	if p.target = target; len(target) == 0 {
		return fmt.Errorf("topic %s would have no queue left; give it some on another broker group with apogee topic resize --on", p.topic)
	}
	for _, name := range slices.Sorted(maps.Keys(union(p.current, target))) {
		if slices.Contains(c.Without, name) && target[name] == 0 {
			continue
		}
		g := c.group(name)
		if !slices.Contains(c.reachable(), g) {
			return fmt.Errorf("topic %s involves %s, which is not one of this cluster's Apogee groups that are up; check the name, or give up the queues of a lost group with --without", p.topic, name)
		}
		if _, has := p.shares[g]; !has {
			// Until the switch it must leave the route as it is, in which a topic
			// that was made on first use is on groups that have yet to make it.
			share := p.model.TopicConfig
			share.ReadQueues, share.WriteQueues, share.FirstUse, share.Order.Version = p.current[name], p.current[name], true, 0
			p.shares[g] = share
		}
	}
	return nil
}

// hasLeft reports whether no key goes to a group any more, and all groups take sends again.
func (p *plan) hasLeft(g *adminclient.Client) bool {
	return !p.paused && p.current[g.Broker] == 0 && p.shares[g].WriteQueues == 0
}

func (p *plan) readsOnlyTarget() bool {
	for g, share := range p.shares {
		if share.ReadQueues > p.target[g.Broker] {
			return false
		}
	}
	return true
}

func union(a, b map[string]int32) map[string]int32 {
	both := map[string]int32{}
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}

func watchOf(plans []*plan) watch {
	w := watch{}
	for _, p := range plans {
		for g := range p.shares {
			if w[g] == nil {
				w[g] = map[string]int32{}
			}
			w[g][p.topic] = p.target[g.Broker]
		}
	}
	return w
}

// change is what a step does to one group's part of a topic.
type change func(p *plan, group string, share *broker.Step)

// step makes one change to the topics on all their groups, and returns when the
// name servers know of it.
func (c *Cluster) step(ctx context.Context, plans []*plan, change change) error {
	steps := map[*adminclient.Client][]broker.Step{}
	for _, p := range plans {
		p.version++
		for g, share := range p.shares {
			step := broker.Step{Share: broker.Share{TopicSettings: broker.TopicSettings{TopicConfig: share, Dedup: p.model.Dedup}}, After: share.Order.Version}
			step.Order.Version = p.version
			if change(p, g.Broker, &step); step.ReadQueues > share.ReadQueues || step.After == 0 {
				step.Readers = p.readers
			}
			steps[g] = append(steps[g], step)
		}
	}
	groups := slices.DeleteFunc(slices.Clone(c.Groups), func(g *adminclient.Client) bool { return steps[g] == nil })
	answers, err := adminclient.Everywhere(groups, func(g *adminclient.Client) (admin.Done, error) {
		return post[admin.Done](ctx, g, "steps", admin.Steps{Steps: steps[g]})
	})
	for _, answer := range answers {
		for _, step := range steps[answer.Client] {
			plans[slices.IndexFunc(plans, func(p *plan) bool { return p.topic == step.Name })].shares[answer.Client] = step.TopicConfig
		}
	}
	return err
}
