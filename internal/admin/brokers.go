package admin

import (
	"context"
	"net/http"

	"golang.org/x/sync/errgroup"
)

// BrokerGroup is a master with its replicas.
type BrokerGroup struct {
	Name string `json:"name"`
	// HTTP has HOST:PORT of its members, the leader first.
	HTTP []string `json:"http,omitempty"`
	// Remoting has HOST:PORT of their broker ports, as clients know them.
	Remoting []string `json:"remoting,omitempty"`
	// Self marks the group that gave the answer.
	Self bool `json:"self,omitempty"`
}

// BrokerList is a cluster's broker groups, in the order of their names.
type BrokerList struct {
	Brokers []BrokerGroup `json:"brokers"`
}

func (a *api) listBrokers(*http.Request) (any, error) {
	return BrokerList{[]BrokerGroup{{Name: a.broker.Name(), Self: true}}}, nil
}

// Brokers returns a client for each broker group of the cluster.
func (c *Client) Brokers(ctx context.Context) ([]*Client, error) {
	list, err := Get[BrokerList](ctx, c, "brokers", nil)
	clients := make([]*Client, len(list.Brokers))
	for i, group := range list.Brokers {
		if clients[i] = (&Client{Broker: group.Name, Addresses: group.HTTP, Remoting: group.Remoting, Dial: c.Dial, Key: c.Key}); group.Self {
			clients[i].Addresses, clients[i].Transport = c.Addresses, c.Transport // These are known to work from here.
		}
	}
	return clients, err
}

// Answer is what one broker group said.
type Answer[T any] struct {
	*Client
	Value T
}

// Everywhere asks broker groups at once. It returns the answers of those that
// succeeded, in order, with an error that names each of the others. That a group
// lacks a topic, a group or a message is an error only if they all do.
func Everywhere[T any](brokers []*Client, ask func(*Client) (T, error)) ([]Answer[T], error) {
	values, errs := make([]T, len(brokers)), make([]error, len(brokers))
	eachAtOnce(len(brokers), func(i int) { values[i], errs[i] = ask(brokers[i]) })
	var answers []Answer[T]
	for i, c := range brokers {
		if errs[i] == nil {
			answers = append(answers, Answer[T]{c, values[i]})
		}
	}
	return answers, failure(brokers, errs)
}

func eachAtOnce(count int, do func(int)) {
	const connections = 16
	var running errgroup.Group
	running.SetLimit(connections)
	for i := range count {
		running.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = running.Wait() // None fails.
}
