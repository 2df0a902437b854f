// Package reshape changes where a topic's queues are, and empties a broker group,
// so that no message is hidden or overtaken.
//
// It runs outside the brokers, as short calls to each group. What it has done is in
// their topics, so the same command finishes a run that was interrupted.
package reshape

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/nap"
)

const pollInterval = time.Second

// The usual values of a Cluster's times.
const DefaultRouteLife, DefaultPatience, DefaultPausePatience = 40 * time.Second, 10 * time.Minute, 30 * time.Second

// Cluster is the broker groups to work on, and how.
type Cluster struct {
	// Entry is the server that was named. It asks the name servers.
	Entry  *adminclient.Client
	Groups []*adminclient.Client
	// Without names groups that are lost for good. Their queues are given up.
	Without []string

	// IgnoreGroups are consumer groups, and IgnoreTopics topics, whose unread messages do not count.
	IgnoreGroups, IgnoreTopics []string
	// RouteLife is the longest that any client keeps a route. Stock clients ask
	// every 30 s, and may wait 6 s for a name server that has died.
	RouteLife time.Duration
	// Patience bounds each wait for consumers while sends go on, and PausePatience one while they are refused.
	Patience, PausePatience time.Duration

	// Confirm returns an error unless the operator agrees to a pause of sends.
	Confirm func(question string) error
	// Report tells what is being waited for.
	Report func(format string, args ...any)
}

func post[Reply any](ctx context.Context, c *adminclient.Client, what string, body any) (Reply, error) {
	return adminclient.Call[Reply](ctx, c, http.MethodPost, "reshape/"+what, body)
}

func (c *Cluster) group(name string) *adminclient.Client {
	for _, g := range c.Groups {
		if g.Broker == name {
			return g
		}
	}
	return nil
}

// reachable returns the groups that must answer: all but the lost ones, and Apache's.
func (c *Cluster) reachable() []*adminclient.Client {
	return slices.DeleteFunc(slices.Clone(c.Groups), func(g *adminclient.Client) bool {
		return slices.Contains(c.Without, g.Broker) || g.IsForeign()
	})
}

func (c *Cluster) routes(ctx context.Context, topics []string) (map[string]map[string]int32, error) {
	return post[map[string]map[string]int32](ctx, c.Entry, "routes", admin.TopicNames{Topics: topics})
}

// backlog is one group's.
type backlog struct {
	broker.Backlog
	on string
}

func (b backlog) Error() string { return fmt.Sprintf("on %s, %v", b.on, b.Backlog) }

// watch is the topics to look at on each group, with the queues that will stay.
type watch map[*adminclient.Client]map[string]int32

// firstBacklog returns a backlog that matters as its error.
func (c *Cluster) firstBacklog(ctx context.Context, w watch, matters func(broker.Backlog) bool) error {
	groups := slices.DeleteFunc(slices.Clone(c.Groups), func(g *adminclient.Client) bool { return len(w[g]) == 0 })
	answers, err := adminclient.Everywhere(groups, func(g *adminclient.Client) ([]broker.Backlog, error) {
		return post[[]broker.Backlog](ctx, g, "backlogs", admin.Staying{Topics: w[g]})
	})
	for _, answer := range answers {
		for _, b := range answer.Value {
			if matters(b) && !slices.Contains(c.IgnoreGroups, b.Group) && !slices.Contains(c.IgnoreTopics, b.Topic) {
				return backlog{b, answer.Broker}
			}
		}
	}
	return err
}

func anyBacklog(broker.Backlog) bool { return true }

// await repeats a check until it passes. A group that fails may be changing its leader.
func (c *Cluster) await(ctx context.Context, patience time.Duration, check func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := check()
		if err == nil {
			return nil
		}
		if !time.Now().Before(deadline) {
			if _, unread := errors.AsType[backlog](err); unread {
				return fmt.Errorf("gave up after %v: %w; let consumers catch up, or name what does not matter with --ignore-group or --ignore-topic", patience, err)
			}
			return err
		}
		c.Report("waiting: %v", err)
		if err := nap.For(ctx, pollInterval); err != nil {
			return err
		}
	}
}

func (c *Cluster) outlastRoutes(ctx context.Context, since time.Time) error {
	for {
		left := c.RouteLife - time.Since(since)
		if left <= 0 {
			return nil
		}
		c.Report("waiting %v for clients to fetch the new route", left.Round(time.Second))
		if err := nap.For(ctx, min(left, pollInterval)); err != nil {
			return err
		}
	}
}
