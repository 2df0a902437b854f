package main

import (
	"context"
	"errors"
	"strings"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/examples/internal/demo"
)

// ordered keeps the steps of each order in sequence, even when one of them fails at first.
func ordered(ctx context.Context, d *demo.Demo) error {
	c, err := d.Connect()
	if err != nil {
		return err
	}
	defer c.Close()
	topic := d.Name("orders")
	orders, steps := []string{"1001", "1002", "1003"}, []string{"created", "paid", "shipped"}

	// Messages with one ordering key go to one queue.
	for _, step := range steps {
		for _, order := range orders {
			if _, err := c.Send(ctx, client.Message{Topic: topic, OrderingKey: order, Body: []byte(step)}); err != nil {
				return err
			}
		}
	}

	// An ordered consumer handles each queue one message at a time, and the queues in parallel.
	handled := make(chan *client.Delivery)
	config := client.ConsumerConfig{Group: d.Name("fulfilment"), Subscriptions: []client.Subscription{{Topic: topic}}, Start: client.FromStart(), Ordered: true}
	_, err = c.Consume(ctx, config, func(ctx context.Context, m *client.Delivery) error {
		if m.OrderingKey == "1002" && string(m.Body) == "paid" && m.Retries == 0 {
			d.Printf("the payment of order 1002 fails once, and its queue waits")
			return errors.New("the bank does not answer")
		}
		return report(ctx, handled, m)
	})
	if err != nil {
		return err
	}

	all, err := collect(ctx, handled, len(orders)*len(steps))
	if err != nil {
		return err
	}
	history := map[string][]string{}
	for _, m := range all {
		history[m.OrderingKey] = append(history[m.OrderingKey], string(m.Body))
	}
	for _, order := range orders {
		d.Printf("order %s: %s", order, strings.Join(history[order], ", "))
	}
	return nil
}
