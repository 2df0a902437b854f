package main

import (
	"context"
	"sync"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/examples/internal/demo"
)

// transaction publishes an order only if the local transaction that saves it commits.
func transaction(ctx context.Context, d *demo.Demo) error {
	var database sync.Map // Each order's outcome. A real one survives a crash.

	// The broker asks about a message whose outcome it has not heard, first after 6 seconds.
	check := func(_ context.Context, m *client.Delivery) (client.Outcome, error) {
		saved, _ := database.Load(string(m.Body))
		outcome, _ := saved.(client.Outcome) // Unknown while the local transaction still runs.
		d.Printf("%s: the broker checks back, and hears %v", m.Body, outcome)
		return outcome, nil
	}
	c, err := d.Connect(client.WithProducerGroup(d.Name("shop")), client.WithChecker(check))
	if err != nil {
		return err
	}
	defer c.Close()
	topic := d.Name("orders")

	for _, order := range []struct {
		name        string
		saved, told client.Outcome
	}{
		{"order 1", client.Commit, client.Commit},
		{"order 2", client.Rollback, client.Rollback},
		{"order 3", client.Commit, client.Unknown}, // As if the database's answer were lost.
	} {
		_, outcome, err := c.SendTransaction(ctx, client.Message{Topic: topic, Body: []byte(order.name)}, func(context.Context, client.Receipt) (client.Outcome, error) {
			// The broker now holds the message, and hides it from consumers.
			database.Store(order.name, order.saved)
			return order.told, nil
		})
		if err != nil {
			return err
		}
		d.Printf("%s: the producer says %v", order.name, outcome)
	}

	reader, err := c.NewReader(ctx, client.ReaderConfig{Subscriptions: []client.Subscription{{Topic: topic}}, Start: client.FromStart()})
	if err != nil {
		return err
	}
	defer reader.Close()
	for range 2 {
		m, err := reader.Read(ctx)
		if err != nil {
			return err
		}
		d.Printf("%s: received", m.Body)
	}
	return nil
}
