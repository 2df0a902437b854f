//go:build java || scripts

package grpc

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

// patience only ends a hang.
const patience = 2 * time.Minute

// letter is a message, to be sent or as it was received.
type letter struct {
	ID         string            `json:"id,omitempty"`
	Topic      string            `json:"topic"`
	Body       string            `json:"body"`
	Tag        string            `json:"tag,omitempty"`
	Keys       []string          `json:"keys,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	Group      string            `json:"group,omitempty"`
	// DeliverAt is in Unix milliseconds, and Python takes only whole seconds.
	DeliverAt int64 `json:"deliverAt,omitempty"`
	Attempt   int   `json:"attempt,omitempty"`
}

type receipt struct {
	ID           string `json:"id"`
	RecallHandle string `json:"recallHandle"`
}

// stage is one scenario's topic and group, which have one name.
type stage struct {
	*testing.T
	driver *harness.Driver
	broker *harness.Apogee
	name   string
}

// actor is a producer or consumer in the driver.
type actor struct {
	*stage
	id string
}

var actorNumbers atomic.Int64

// start gives a producer its topics as subscriptions. It tries again, as a client may give up on a loaded machine.
func (s *stage) start(kind string, config driver.Config) *actor {
	s.Helper()
	a := &actor{s, fmt.Sprint("actor", actorNumbers.Add(1))}
	config.Name, config.NameServer, config.Group, config.CheckOutcome = a.id, s.broker.GRPC, s.name, driver.Commit
	if config.Subscriptions == nil {
		config.Subscriptions = map[string]string{s.name: "*"}
	}
	harness.Until(s, patience, kind+" starts", func() error { return s.driver.Call("Driver."+kind, config, new(any)) })
	return a
}

func (s *stage) put(path string, body any) {
	s.Helper()
	_, err := adminclient.Call[any](s.Context(), adminclient.New(s.broker.HTTP), http.MethodPut, path, body)
	require.NoError(s, err)
}

// awaitNoLag returns once every message is acknowledged.
func (s *stage) awaitNoLag() {
	s.Helper()
	harness.Until(s, patience, "the group has no lag", func() error {
		lag, err := adminclient.Get[admin.Lag](s.Context(), adminclient.New(s.broker.HTTP), admin.Path("groups", s.name, "lag"), nil)
		if err == nil && (len(lag.Queues) == 0 || slices.ContainsFunc(lag.Queues, func(q admin.QueueLag) bool { return q.Lag > 0 })) {
			err = fmt.Errorf("it has %+v", lag)
		}
		return err
	})
}

func (a *actor) try(method string, argument any) error {
	return a.driver.Call(a.id+"."+method, argument, new(any))
}

func (a *actor) do(method string, argument any) {
	a.Helper()
	require.NoError(a, a.try(method, argument))
}

func (a *actor) send(l letter) (sent receipt) {
	a.Helper()
	l.Topic = a.name
	require.NoError(a, a.driver.Call(a.id+".Send", l, &sent))
	return sent
}

func (a *actor) transact(body string, outcome driver.Outcome) {
	a.Helper()
	a.do("Transact", map[string]any{"message": letter{Topic: a.name, Body: body}, "outcome": outcome})
}

// hear polls until all the bodies have come, each as often as it is named, and returns all that came.
func (a *actor) hear(bodies ...string) (all []letter) {
	a.Helper()
	missing := slices.Clone(bodies)
	harness.Until(a, patience, "all messages have come", func() error {
		var batch []letter
		err := a.driver.Call(a.id+".Poll", nil, &batch)
		for _, l := range batch {
			if at := slices.Index(missing, l.Body); at >= 0 {
				missing = slices.Delete(missing, at, at+1)
			}
		}
		if all = append(all, batch...); len(missing) > 0 {
			return fmt.Errorf("%.40q are missing after %.40q; the last poll's error: %w", missing, bodiesOf(all), err)
		}
		return nil
	})
	return all
}

func bodiesOf(letters []letter) (bodies []string) {
	for _, l := range letters {
		bodies = append(bodies, l.Body)
	}
	return bodies
}
