package main

import (
	"context"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/examples/internal/demo"
)

// send shows the three ways to send a message.
func send(ctx context.Context, d *demo.Demo) error {
	c, err := d.Connect()
	if err != nil {
		return err
	}
	defer c.Close()
	topic := d.Name("events")

	// Synchronous: when Send returns, the message is stored.
	receipt, err := c.Send(ctx, client.Message{Topic: topic, Body: []byte("synchronous")})
	if err != nil {
		return err
	}
	d.Printf("Send: stored by %s", receipt.Queue.Broker)

	// Asynchronous: the callback learns the same, and the caller goes on meanwhile.
	var outcome error
	err = c.SendAsync(ctx, client.Message{Topic: topic, Body: []byte("asynchronous")}, func(r client.Receipt, err error) {
		receipt, outcome = r, err
	})
	if err != nil {
		return err
	}
	if err := c.Flush(ctx); err != nil {
		return err
	}
	if outcome != nil {
		return outcome
	}
	d.Printf("SendAsync: stored by %s", receipt.Queue.Broker)

	// One-way: there is no answer, so the message may be lost unnoticed.
	if err := c.SendOneWay(ctx, client.Message{Topic: topic, Body: []byte("one-way")}); err != nil {
		return err
	}
	d.Printf("SendOneWay: written")

	reader, err := c.NewReader(ctx, client.ReaderConfig{Subscriptions: []client.Subscription{{Topic: topic}}, Start: client.FromStart()})
	if err != nil {
		return err
	}
	defer reader.Close()
	var bodies []string
	for range 3 {
		m, err := reader.Read(ctx)
		if err != nil {
			return err
		}
		bodies = append(bodies, string(m.Body))
	}
	slices.Sort(bodies) // They are in different queues, and so in no order.
	d.Printf("received: %s", strings.Join(bodies, ", "))
	return nil
}
