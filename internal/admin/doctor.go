package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/doctor"
)

// FindingPage is what the doctor has found in some groups and topics.
type FindingPage struct {
	Findings []doctor.Finding `json:"findings"`
	Paging
}

func (p FindingPage) items() []doctor.Finding { return p.Findings }

// Groups and topics are paged as one sorted list of names with these prefixes.
const (
	groupPatient = "group."
	topicPatient = "topic."
)

func (a *api) doctor(r *http.Request) (any, error) {
	q, stuckAfter := queryOf(r), Duration(doctor.DefaultStuckAfter)
	if q.Has("stuckAfter") {
		if err := stuckAfter.UnmarshalText([]byte(q.Get("stuckAfter"))); err != nil {
			q.refuse("stuckAfter: %v", err)
		}
	}
	var patients []string
	for _, g := range a.broker.Groups() {
		if a.seesGroup(r, g.Name) {
			patients = append(patients, groupPatient+g.Name)
		}
	}
	for _, topic := range seen(r, a.broker.Topics(), a.seesTopic) {
		patients = append(patients, topicPatient+topic)
	}
	visit, hidden := doctor.NewVisit(a.broker, time.Duration(stuckAfter)), a.findingsFilter(r)
	each, paging, err := pageOfNames(q, patients, func(patient string) (*[]doctor.Finding, error) {
		examine := visit.Topic
		if strings.HasPrefix(patient, groupPatient) {
			examine = visit.Group
		}
		_, name, _ := strings.Cut(patient, ".")
		findings, err := examine(name)
		if findings = slices.DeleteFunc(findings, hidden); len(findings) == 0 {
			return nil, err
		}
		return &findings, err
	})
	return FindingPage{append([]doctor.Finding{}, slices.Concat(each...)...), paging}, err
}

// findingsFilter returns what tells the findings that name something which the caller may not see.
func (a *api) findingsFilter(r *http.Request) (hidden func(doctor.Finding) bool) {
	isOperator, readership := a.broker.Sees(CallerOf(r), auth.OperateCluster), sync.OnceValues(a.broker.Readership)
	return func(f doctor.Finding) bool {
		if f.Group != "" {
			return f.Topic != "" && !a.seesTopic(r, f.Topic)
		}
		if isOperator {
			return false
		}
		// One about a topic alone names its readers.
		readers, err := readership()
		return err != nil || slices.ContainsFunc(readers[f.Topic], func(group string) bool { return !a.seesGroup(r, group) })
	}
}

// Diagnose asks some broker groups of a cluster for their findings, and leaves one of
// those that all of them would make. It returns what it has also with an error.
// It reads at most so many of each group's, or all for 0.
func Diagnose(ctx context.Context, cluster, asked []*Client, stuckAfter time.Duration, most int) (findings []doctor.Finding, err error) {
	query := url.Values{"stuckAfter": {stuckAfter.String()}, "limit": {fmt.Sprint(min(cmp.Or(most, MaxPage), MaxPage))}}
	answers, err := Everywhere(asked, func(c *Client) (own []doctor.Finding, err error) {
		for f, err := range list[FindingPage](ctx, c, "doctor", query) {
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
	parts, err := Everywhere(cluster, func(c *Client) (Topic, error) { return Get[Topic](ctx, c, Path("topics", f.Topic), nil) })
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

// Skip names the message that blocks a group.
type Skip struct {
	Topic  string `json:"topic"`
	Queue  *int32 `json:"queue"`
	Offset *int64 `json:"offset"`
}

func (a *api) showBlocker(r *http.Request) (any, error) {
	q := queryOf(r)
	queue, offset := q.number("queue", -1, 0, math.MaxInt32), q.number("offset", -1, 0, math.MaxInt64)
	if queue < 0 {
		q.refuse("name a topic and a queue")
	}
	if q.err != nil {
		return nil, q.err
	}
	group, name := r.PathValue("group"), broker.QueueName{Topic: q.Get("topic"), Queue: int32(queue)}
	blocker, err := a.broker.Dispatcher().Unfinished(group, name, offset)
	if errors.Is(err, broker.ErrNoMessage) {
		blocker, err = a.broker.Blocker(group, name)
	}
	if err != nil {
		return nil, err
	}
	return a.describeMessage(blocker), nil
}

func (a *api) skip(r *http.Request) (any, error) {
	wish, err := decode[Skip](r)
	if err != nil {
		return nil, err
	}
	if wish.Queue == nil || wish.Offset == nil {
		return nil, fmt.Errorf("%w: name the topic, queue and offset of the message", broker.ErrInvalid)
	}
	// The message becomes a dead letter, which whoever has the group can read.
	if err := a.allowMove(r, wish.Topic, auth.Subscribe); err != nil {
		return nil, err
	}
	if err := durable(a.broker.Skip(r.PathValue("group"), broker.QueueName{Topic: wish.Topic, Queue: *wish.Queue}, *wish.Offset, a.broker.Who(CallerOf(r)))); err != nil {
		return nil, err
	}
	return a.done(r, fmt.Sprintf("offset %d of queue %d of topic %s is a dead letter", *wish.Offset, *wish.Queue, wish.Topic)), nil
}
