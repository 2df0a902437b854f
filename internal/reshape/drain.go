package reshape

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/naming"
)

// orderedAtOnce keeps a step's layouts and readers within the size of a request.
const orderedAtOnce = 64

// Drain moves all sends away from a broker group, and returns when all that it has
// is consumed, so that it can be stopped for good.
func (c *Cluster) Drain(ctx context.Context, name string) error {
	g, err := c.named(name)
	if err != nil {
		return err
	}
	ordered, err := c.checkOtherHomes(ctx, g)
	if err == nil {
		ordered, err = c.yetToLeave(ctx, g, ordered)
	}
	if len(ordered) > 0 {
		err = c.confirmPause(fmt.Sprintf("Each ordered topic on %s (%.200s)", name, strings.Join(ordered, ", ")))
	}
	if err != nil {
		return err
	}
	if err := setDraining(ctx, g, true); err != nil {
		return err
	}
	since := time.Now()
	for topics := range slices.Chunk(ordered, orderedAtOnce) {
		if err := c.moveAway(ctx, name, topics); err != nil {
			return err
		}
	}
	if err := c.outlastRoutes(ctx, since); err != nil {
		return err
	}
	// Twice, since a message that is handed back could slip between the two parts of one look.
	err = c.await(ctx, c.Patience, func() error { return cmp.Or(c.checkEmpty(ctx, g), c.checkEmpty(ctx, g)) })
	if err != nil {
		return fmt.Errorf("%w\n%s gets no new sends, and must stay up; run this command again later", err, name)
	}
	return nil
}

// Undrain lets a group take sends again. Ordered topics stay where they were moved.
func (c *Cluster) Undrain(ctx context.Context, name string) error {
	g, err := c.named(name)
	if err != nil {
		return err
	}
	return setDraining(ctx, g, false)
}

func (c *Cluster) named(name string) (*adminclient.Client, error) {
	if g := c.group(name); g != nil {
		return g, nil
	}
	return nil, fmt.Errorf("the cluster has no broker group %q; see apogee broker list", name)
}

func setDraining(ctx context.Context, g *adminclient.Client, draining bool) error {
	_, err := adminclient.Call[admin.Done](ctx, g, http.MethodPut, "drain", admin.Drain{Draining: draining})
	return err
}

// checkOtherHomes sees to it that producers have somewhere to go, and returns the
// group's ordered topics.
func (c *Cluster) checkOtherHomes(ctx context.Context, g *adminclient.Client) (ordered []string, err error) {
	state, err := adminclient.Get[admin.Drain](ctx, g, "drain", nil)
	if err != nil {
		return nil, err
	}
	// A route may also have brokers of another cluster, such as RocketMQ's during a move.
	alone := len(c.Groups) == 1
	var homeless []string
	for topics := range slices.Chunk(slices.DeleteFunc(state.Topics, naming.IsGroupTopic), admin.MaxReshaped) {
		shares, err := post[map[string]broker.Share](ctx, g, "shares", admin.TopicNames{Topics: topics})
		if err != nil {
			return nil, err
		}
		routes, err := c.routes(ctx, topics)
		if err != nil {
			return nil, err
		}
		for _, topic := range topics {
			share := shares[topic]
			if delete(routes[topic], g.Broker); len(routes[topic]) == 0 && share.Writable && share.WriteQueues > 0 {
				homeless = append(homeless, topic)
			}
			alone = alone && len(routes[topic]) == 0
			// Keys cannot be moved to another cluster, so there a topic that is shut is only read to its end.
			if (share.Ordered || share.Order.Paused) && (len(c.Groups) > 1 || share.Writable) {
				ordered = append(ordered, topic)
			}
		}
	}
	if alone {
		return nil, fmt.Errorf("%s is the only broker group; add another, and start both with --nameservers", g.Broker)
	}
	if len(homeless) > 0 {
		return nil, fmt.Errorf("only %s takes sends for %.500s; give each queues on another group with apogee topic resize --on, or delete it", g.Broker, strings.Join(homeless, ", "))
	}
	if len(c.Groups) == 1 && len(ordered) > 0 {
		return nil, fmt.Errorf("the cluster has no other broker group for the ordered %.500s; shut each with apogee topic update --no-writable", strings.Join(ordered, ", "))
	}
	return ordered, nil
}

// yetToLeave asks all groups, since an interrupted run may have finished on only some.
func (c *Cluster) yetToLeave(ctx context.Context, g *adminclient.Client, ordered []string) (left []string, err error) {
	for topics := range slices.Chunk(ordered, orderedAtOnce) {
		plans, err := c.survey(ctx, topics)
		if err != nil {
			return nil, err
		}
		for _, p := range plans {
			if !p.hasLeft(g) {
				left = append(left, p.topic)
			}
		}
	}
	return left, nil
}

func (c *Cluster) moveAway(ctx context.Context, name string, topics []string) error {
	plans, err := c.survey(ctx, topics)
	if err != nil {
		return err
	}
	for _, p := range plans {
		target := maps.Clone(p.current)
		maps.DeleteFunc(target, func(group string, _ int32) bool { return group == name || slices.Contains(c.Without, group) })
		if err := c.aim(p, target); err != nil {
			return err
		}
	}
	return c.resizeInOrder(ctx, plans)
}

func (c *Cluster) checkEmpty(ctx context.Context, g *adminclient.Client) error {
	state, err := adminclient.Get[admin.Drain](ctx, g, "drain", nil)
	if err != nil {
		return err
	}
	for topics := range slices.Chunk(state.Topics, admin.MaxReshaped) {
		noneStay := map[string]int32{}
		for _, topic := range topics {
			noneStay[topic] = 0
		}
		if err := c.firstBacklog(ctx, watch{g: noneStay}, anyBacklog); err != nil {
			return err
		}
	}
	return nil
}
