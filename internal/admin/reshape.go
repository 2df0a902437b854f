package admin

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
)

// MaxReshaped is how many topics one request of a resize or drain may name.
const MaxReshaped = 256

// Names is what name servers know of the whole cluster.
type Names interface {
	// Groups returns the broker groups, in the order of their names.
	Groups(ctx context.Context) ([]BrokerGroup, error)
	// WriteQueues returns the queues that producers use, by topic and broker group.
	WriteQueues(ctx context.Context, topics []string) (map[string]map[string]int32, error)
	// Publish returns once the name servers that can be reached know this group's topics.
	Publish(ctx context.Context) error
}

// TopicNames is the body of a question about topics.
type TopicNames struct {
	Topics []string `json:"topics"`
}

// Staying has topics, each with how many of its queues will stay.
type Staying struct {
	Topics map[string]int32 `json:"topics"`
}

// Steps is the body of one step of a resize.
type Steps struct {
	Steps []broker.Step `json:"steps"`
}

// Drain says whether a broker group is being emptied.
type Drain struct {
	Draining bool `json:"draining"`
	// Topics are all that it has. A request leaves them out.
	Topics []string `json:"topics,omitempty"`
}

type reshapeAPI struct {
	*api
	names Names
}

// ClusterRoutes returns the routes that need the name servers: the list of broker
// groups, changes of topics, and the short steps of which a resize or a drain is made.
func ClusterRoutes(b *broker.Broker, names Names, log *slog.Logger) Routes {
	a := reshapeAPI{&api{broker: b, log: log}, names}
	return Routes{
		"GET /api/v1/brokers":           AnyAccount.May(a.listGroups),
		"GET /api/v1/drain":             AnyAccount.May(a.showDrain),
		"PUT /api/v1/drain":             Operators.May(a.setDrain),
		"POST /api/v1/reshape/routes":   AnyAccount.May(a.listRoutes),
		"POST /api/v1/reshape/shares":   Operators.May(a.listShares),
		"POST /api/v1/reshape/backlogs": Operators.May(a.listBacklogs),
		"POST /api/v1/reshape/steps":    Operators.May(a.takeSteps),

		"PUT /api/v1/topics/{topic}":    OnTopic(auth.Create).May(published(names, a.createTopic)),
		"PATCH /api/v1/topics/{topic}":  OnTopic(auth.Administer).May(published(names, a.changeTopic)),
		"DELETE /api/v1/topics/{topic}": OnTopic(auth.Administer).May(published(names, a.deleteTopic)),
	}
}

func (a reshapeAPI) listGroups(r *http.Request) (any, error) {
	groups, err := a.names.Groups(r.Context())
	return BrokerList{groups}, err
}

func (a reshapeAPI) showDrain(r *http.Request) (any, error) {
	if err := a.broker.AwaitCurrent(); err != nil {
		return nil, err
	}
	draining, err := a.broker.Draining()
	return Drain{draining, seen(r, a.broker.Topics(), a.seesTopic)}, err
}

func (a reshapeAPI) setDrain(r *http.Request) (any, error) {
	body, err := decode[Drain](r)
	if err == nil {
		err = durable(a.broker.SetDraining(body.Draining))
	}
	if err != nil {
		return nil, err
	}
	return a.done(r, fmt.Sprint("draining is ", body.Draining)), a.names.Publish(r.Context())
}

func checkReshaped(topics int) error {
	if topics > MaxReshaped {
		return fmt.Errorf("%w: name up to %d topics at once, not %d", broker.ErrInvalid, MaxReshaped, topics)
	}
	return nil
}

func (a reshapeAPI) listRoutes(r *http.Request) (any, error) {
	body, err := decode[TopicNames](r)
	if err = cmp.Or(err, checkReshaped(len(body.Topics))); err != nil {
		return nil, err
	}
	return a.names.WriteQueues(r.Context(), seen(r, body.Topics, a.seesTopic))
}

func (a reshapeAPI) listShares(r *http.Request) (any, error) {
	body, err := decode[TopicNames](r)
	if err = cmp.Or(err, checkReshaped(len(body.Topics))); err != nil {
		return nil, err
	}
	return a.broker.Shares(body.Topics)
}

func (a reshapeAPI) listBacklogs(r *http.Request) (any, error) {
	body, err := decode[Staying](r)
	if err = cmp.Or(err, checkReshaped(len(body.Topics))); err != nil {
		return nil, err
	}
	return a.broker.Backlogs(body.Topics)
}

func (a reshapeAPI) takeSteps(r *http.Request) (any, error) {
	body, err := decode[Steps](r)
	if err = cmp.Or(err, checkReshaped(len(body.Steps))); err != nil {
		return nil, err
	}
	if err := durable(a.broker.Reshape(body.Steps)); err != nil {
		return nil, err
	}
	return a.done(r, fmt.Sprintf("reshaped %d topics", len(body.Steps))), a.names.Publish(r.Context())
}
