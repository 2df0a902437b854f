package adminclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/doctor"
)

// Diagnose asks some broker groups of a cluster for their findings, and leaves one of
// those that all of them would make. It returns what it has also with an error.
// It reads at most so many of each group's, or all for 0.
func Diagnose(ctx context.Context, cluster, asked []*Client, stuckAfter time.Duration, most int) (findings []doctor.Finding, err error) {
	query := url.Values{"stuckAfter": {stuckAfter.String()}, "limit": {fmt.Sprint(min(cmp.Or(most, admin.MaxPage), admin.MaxPage))}}
	answers, err := Everywhere(asked, func(c *Client) (own []doctor.Finding, err error) {
		for f, err := range list(ctx, c, "doctor", query, func(p admin.FindingPage) ([]doctor.Finding, string) { return p.Findings, p.Next }) {
			if err != nil {
				return nil, err
			}
			if own = append(own, f); len(own) == most {
				break
			}
		}
		return own, nil
	})
	seenAt := map[string]string{}
	for _, answer := range answers {
		for _, f := range answer.Value {
			if f.Queue == nil && len(f.Clients) > 0 { // It is about members, whom every broker group sees.
				key := fmt.Sprintf("%s %s %s %q", f.Kind, f.Group, f.Topic, f.Clients)
				if at, seen := seenAt[key]; seen && at != f.Broker {
					continue
				}
				seenAt[key] = f.Broker
			}
			if f.Kind == doctor.TooManyMembers && len(cluster) > 1 {
				stands, countErr := recount(ctx, cluster, &f)
				if err = errors.Join(err, countErr); !stands {
					continue
				}
			}
			findings = append(findings, f)
		}
	}
	return findings, err
}

// recount holds members against a topic's queues on all broker groups, as they do themselves.
func recount(ctx context.Context, cluster []*Client, f *doctor.Finding) (stands bool, err error) {
	parts, err := Everywhere(cluster, func(c *Client) (admin.Topic, error) {
		return Get[admin.Topic](ctx, c, admin.Path("topics", f.Topic), nil)
	})
	if errors.Is(err, broker.ErrNoTopic) {
		return false, nil
	}
	queues := 0
	for _, part := range parts {
		queues += int(part.Value.ReadQueues)
	}
	whole := doctor.Crowding(f.Topic, f.Clients, queues)
	f.Problem = whole.Problem
	return err == nil && len(f.Clients) > queues, err
}
