package admin

import (
	"errors"
	"fmt"
	"math"
	"net/http"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
)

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

func (a *api) skip(r *http.Request, wish Skip) (any, error) {
	if wish.Queue == nil || wish.Offset == nil {
		return nil, fmt.Errorf("%w: name the topic, queue and offset of the message", broker.ErrInvalid)
	}
	// The message becomes a dead letter, which whoever has the group can read.
	if err := a.allowMove(r, wish.Topic, auth.Subscribe); err != nil {
		return nil, err
	}
	if err := durable(a.broker.Skip(r.PathValue("group"), broker.QueueName{Topic: wish.Topic, Queue: *wish.Queue}, *wish.Offset, a.broker.Who(callerOf(r)))); err != nil {
		return nil, err
	}
	return a.done(r, fmt.Sprintf("offset %d of queue %d of topic %s is a dead letter", *wish.Offset, *wish.Queue, wish.Topic)), nil
}
