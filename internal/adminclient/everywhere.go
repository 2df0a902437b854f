package adminclient

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/broker"
)

// Brokers returns a client for each broker group of the cluster.
func (c *Client) Brokers(ctx context.Context) ([]*Client, error) {
	list, err := Get[admin.BrokerList](ctx, c, "brokers", nil)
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

// isAbsent reports whether an error only says that a broker group lacks the thing asked for.
func isAbsent(err error) bool {
	return errors.Is(err, broker.ErrNoTopic) || errors.Is(err, broker.ErrNoGroup) || errors.Is(err, broker.ErrNoMessage)
}

// failure sums up what went wrong at each broker group. A thing need not be on
// all of them, so its absence counts only if none has it.
func failure(brokers []*Client, errs []error) error {
	if len(errs) > 0 && !slices.ContainsFunc(errs, func(err error) bool { return !isAbsent(err) }) {
		return errs[0]
	}
	var failures []error
	for i, err := range errs {
		if err == nil || isAbsent(err) {
			continue
		}
		if len(brokers) > 1 {
			err = fmt.Errorf("%s: %w", brokers[i].Broker, err)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// GetAll asks several broker groups the same, and answers as Everywhere does.
func GetAll[T any](ctx context.Context, brokers []*Client, path string, query url.Values) ([]Answer[T], error) {
	return Everywhere(brokers, func(c *Client) (T, error) { return Get[T](ctx, c, path, query) })
}

// ChangeAll makes the same change on several broker groups.
func ChangeAll(ctx context.Context, brokers []*Client, method, path string, body any) ([]Answer[admin.Done], error) {
	return Everywhere(brokers, func(c *Client) (admin.Done, error) { return Call[admin.Done](ctx, c, method, path, body) })
}

// ClientsOf returns those who have answered.
func ClientsOf[T any](answers []Answer[T]) []*Client {
	clients := make([]*Client, len(answers))
	for i, answer := range answers {
		clients[i] = answer.Client
	}
	return clients
}
