package main

import (
	"context"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/examples/internal/demo"
)

// timed delivers after a delay and at a time, and recalls a message before it is due.
func timed(ctx context.Context, d *demo.Demo) error {
	c, err := d.Connect()
	if err != nil {
		return err
	}
	defer c.Close()
	topic, began := d.Name("reminders"), time.Now()

	if _, err := c.Send(ctx, client.Message{Topic: topic, Body: []byte("the sale begins"), DeliverAt: began.Add(3 * time.Second)}); err != nil {
		return err
	}
	if _, err := c.Send(ctx, client.Message{Topic: topic, Body: []byte("your basket is waiting"), Delay: time.Second}); err != nil {
		return err
	}
	unpaid, err := c.Send(ctx, client.Message{Topic: topic, Body: []byte("cancel the unpaid order"), Delay: 2 * time.Second})
	if err != nil {
		return err
	}
	if err := c.Recall(ctx, unpaid.RecallHandle); err != nil {
		return err
	}
	d.Printf("the order was paid, so its cancellation is recalled")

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
		d.Printf("after %v: %s", time.Since(began).Round(time.Second), m.Body)
	}
	return nil
}
