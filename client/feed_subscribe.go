package client

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/wire"
)

// subscribe checks the group and the subscriptions.
func (f *feed) subscribe() error {
	if f.wireGroup = f.client.qualify(f.group); f.role == reading {
		f.wireGroup = f.group
	}
	switch {
	case f.group == "" || len(f.wireGroup) > naming.MaxGroupSize:
		return invalid("Group %.140q: it needs a name of 1 to %d characters, with its namespace", f.group, naming.MaxGroupSize)
	case len(f.subscriptions) == 0:
		return invalid("Subscriptions: name at least one topic")
	}
	if err := checkName("group", f.group); err != nil {
		return err
	}
	wanted := f.subscriptions
	if f.role == sharing && !f.polled {
		wanted = append(slices.Clip(wanted), Subscription{Topic: naming.RetryTopic(f.group)})
	}
	seen := map[string]bool{}
	for i, s := range wanted {
		compiled, err := f.client.compile(s)
		if err != nil {
			return err
		}
		if seen[s.Topic] {
			return invalid("Subscriptions: topic %s is there twice; join the filters into one", s.Topic)
		}
		seen[s.Topic], compiled.retries = true, i == len(f.subscriptions)
		f.topics = append(f.topics, compiled)
	}
	return nil
}

// checkSQL finds out whether a broker filters by SQL. RocketMQ does only if told to.
func (f *feed) checkSQL(ctx context.Context, s *subscription, queues []Queue) error {
	if s.expression.Language != filter.SQL || len(queues) == 0 {
		return nil
	}
	body, err := json.Marshal(map[string]any{"clientId": f.client.id, "group": f.wireGroup, "subscriptionData": s.data()})
	if err != nil {
		return err
	}
	if _, err = f.client.call(ctx, queues[0].Broker, request{code: wire.CheckClientConfig, slaveOK: true, body: body}); isLasting(err) {
		return fmt.Errorf("the SQL filter on %s (RocketMQ needs enablePropertyFilter=true): %w", queues[0].Topic, err)
	}
	return nil
}

func (f *feed) queuesOf(ctx context.Context, s *subscription) ([]Queue, error) {
	r, err := f.client.route(ctx, s.wireTopic)
	if err != nil {
		return nil, err
	}
	return slices.Clone(r.read), nil
}
