package remoting

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	modePull, modePop = "PULL", "POP"
	allQueues         = -1

	// maxAssignmentWait stays under the 3 s that clients allow.
	maxAssignmentWait = 2500 * time.Millisecond
	assignmentPace    = 50 * time.Millisecond
)

// assignmentRequest asks for a member's share of a topic, or sets the mode of its group there.
type assignmentRequest struct {
	Group    string `json:"consumerGroup"`
	Topic    string `json:"topic"`
	ClientID string `json:"clientId"`
	Strategy string `json:"strategyName"`
	Model    enum   `json:"messageModel"`
	Mode     string `json:"mode"`
}

type assignment struct {
	Queue messageQueue `json:"messageQueue"`
	Mode  string       `json:"mode"`
}

// isPopRetryTopic reports whether RocketMQ would keep a group's per-message retries under
// a name. Another group's retry topic may look the same, which no client has cause to read.
func isPopRetryTopic(group, topic string) bool {
	rest, found := strings.CutPrefix(topic, naming.RetryTopic(group))
	return found && len(rest) > 1 && (rest[0] == '_' || rest[0] == '+')
}

func (s *session) admitAssignment(_ *wire.Frame, body assignmentRequest) error {
	if isPopRetryTopic(body.Group, body.Topic) {
		return s.allow(auth.OnGroup(auth.See, body.Group))
	}
	return s.allow(auth.OnGroup(auth.See, body.Group), auth.OnTopic(auth.See, body.Topic))
}

func (s *session) assign(request *wire.Frame, body assignmentRequest) error {
	return s.inBackground(request.Header, body.Group, func(ctx context.Context) result {
		ctx, cancel := context.WithTimeout(ctx, maxAssignmentWait)
		defer cancel()
		share, commit, err := s.shareOf(ctx, &body)
		return result{transport.JSON(struct {
			Share []assignment `json:"messageQueueAssignments"`
		}{append([]assignment{}, share...)}), commit, err}
	})
}

// shareOf fails where it is not sure, since a client then keeps what it has.
func (s *session) shareOf(ctx context.Context, r *assignmentRequest) (share []assignment, _ *broker.Commit, _ error) {
	if isPopRetryTopic(r.Group, r.Topic) {
		return nil, nil, nil
	}
	counts, err := s.broker.ReadQueues(ctx, r.Topic)
	if err != nil {
		return nil, nil, err
	}
	pops, err := s.broker.PopMode(r.Group, r.Topic)
	broadcasts := r.Model.is("BROADCASTING", "0")
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if pops && !broadcasts {
			share = append(share, assignment{messageQueue{name, allQueues, r.Topic}, modePop})
			continue
		}
		for queue := range counts[name] {
			share = append(share, assignment{messageQueue{name, queue, r.Topic}, modePull})
		}
	}
	if err != nil || pops || broadcasts {
		return share, nil, err
	}
	members, commit, err := s.awaitMembers(ctx, r.Group)
	if err != nil {
		return nil, nil, err
	}
	slices.Sort(members)
	share, err = divide(share, r.Strategy, slices.Index(members, r.ClientID), len(members))
	return share, commit, err
}

// awaitMembers waits out a hand-over.
func (s *session) awaitMembers(ctx context.Context, group string) ([]string, *broker.Commit, error) {
	for came := time.Now(); ; {
		members, wait, commit, err := s.broker.Members(s, group, came)
		if err != nil || len(members) > 0 {
			return members, commit, err
		}
		if wait <= 0 || nap.For(ctx, min(wait, assignmentPace)) != nil {
			return nil, nil, fmt.Errorf("%w: the members of group %s are not known yet; ask again", broker.ErrOffline, group)
		}
	}
}

// divide gives each place among the members what a client would take itself.
func divide(queues []assignment, strategy string, place, members int) (share []assignment, err error) {
	switch {
	case strategy != "AVG" && strategy != "AVG_BY_CIRCLE":
		return nil, fmt.Errorf("%w: the broker divides queues by AVG or AVG_BY_CIRCLE, not %.40q; set clientRebalance to use another", broker.ErrInvalid, strategy)
	case place < 0:
		return nil, nil
	case strategy == "AVG":
		each, extra := len(queues)/members, len(queues)%members
		return queues[place*each+min(place, extra) : (place+1)*each+min(place+1, extra)], nil
	}
	for i := place; i < len(queues); i += members {
		share = append(share, queues[i])
	}
	return share, nil
}

func (s *session) admitMode(_ *wire.Frame, body assignmentRequest) error {
	needs := []auth.Need{auth.OnGroup(auth.Administer, body.Group), auth.OnTopic(auth.See, body.Topic)}
	if _, missing := s.broker.Group(body.Group); missing != nil {
		needs = append(needs, auth.OnGroup(auth.Create, body.Group))
	}
	return s.allow(needs...)
}

func (s *session) setMode(request *wire.Frame, body assignmentRequest) error {
	if body.Mode != modePull && body.Mode != modePop {
		return fmt.Errorf("%w: the mode is PULL or POP, not %.40q", broker.ErrInvalid, body.Mode)
	}
	commit, err := s.broker.SetPopMode(body.Group, body.Topic, body.Mode == modePop)
	if err == nil {
		s.audit(auth.Change, "set the mode of group %s in topic %s to %s", body.Group, body.Topic, body.Mode)
	}
	return s.acknowledge(request, commit, err)
}
