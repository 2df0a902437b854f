package admin

import (
	"fmt"
	"net/http"

	"github.com/apogeemq/apogee/internal/broker"
)

// MaxReshaped is how many topics one request of a resize or drain may name.
const MaxReshaped = 256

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

func (a *api) showDrain(r *http.Request) (any, error) {
	if err := a.broker.AwaitCurrent(); err != nil {
		return nil, err
	}
	draining, err := a.broker.Draining()
	return Drain{draining, seen(r, a.broker.Topics(), a.seesTopic)}, err
}

func (a *api) setDrain(r *http.Request, body Drain) (any, error) {
	if err := durable(a.broker.SetDraining(body.Draining)); err != nil {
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

func (a *api) listRoutes(r *http.Request, body TopicNames) (any, error) {
	if err := checkReshaped(len(body.Topics)); err != nil {
		return nil, err
	}
	return a.names.WriteQueues(r.Context(), seen(r, body.Topics, a.seesTopic))
}

func (a *api) listShares(r *http.Request, body TopicNames) (any, error) {
	if err := checkReshaped(len(body.Topics)); err != nil {
		return nil, err
	}
	return a.broker.Shares(body.Topics)
}

func (a *api) listBacklogs(r *http.Request, body Staying) (any, error) {
	if err := checkReshaped(len(body.Topics)); err != nil {
		return nil, err
	}
	return a.broker.Backlogs(body.Topics)
}

func (a *api) takeSteps(r *http.Request, body Steps) (any, error) {
	if err := checkReshaped(len(body.Steps)); err != nil {
		return nil, err
	}
	if err := durable(a.broker.Reshape(body.Steps)); err != nil {
		return nil, err
	}
	return a.done(r, fmt.Sprintf("reshaped %d topics", len(body.Steps))), a.names.Publish(r.Context())
}
