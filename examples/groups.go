package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/examples/internal/demo"
)

// groups has two members share a topic's messages, and then each get all of them.
func groups(ctx context.Context, d *demo.Demo) error {
	if err := twoMembers(ctx, d, "clustering", false); err != nil {
		return err
	}
	return twoMembers(ctx, d, "broadcast", true)
}

func twoMembers(ctx context.Context, d *demo.Demo, mode string, broadcast bool) error {
	const messages = 8
	topic, names := d.Name(mode), []string{"ann", "bob"}
	producer, err := d.Connect()
	if err != nil {
		return err
	}
	defer producer.Close()

	handledBy := make(chan string)
	var members []*client.Consumer
	for _, name := range names {
		c, err := d.Connect() // Each member is a client of its own, as if in another process.
		if err != nil {
			return err
		}
		defer c.Close()
		config := client.ConsumerConfig{Group: d.Name(mode), Subscriptions: []client.Subscription{{Topic: topic}}, Start: client.FromStart(), Broadcast: broadcast}
		member, err := c.Consume(ctx, config, func(ctx context.Context, _ *client.Delivery) error { return report(ctx, handledBy, name) })
		if err != nil {
			return err
		}
		members = append(members, member)
	}

	// Nothing is lost if messages come sooner. This only makes the shares even.
	for _, member := range members {
		for !slices.ContainsFunc(member.Assigned(), func(q client.Queue) bool { return q.Topic == topic }) && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}
	for n := range messages {
		if _, err := producer.Send(ctx, client.Message{Topic: topic, Body: fmt.Append(nil, "price ", n)}); err != nil {
			return err
		}
	}

	deliveries := messages
	if broadcast {
		deliveries *= len(members)
	}
	all, err := collect(ctx, handledBy, deliveries)
	if err != nil {
		return err
	}
	counts := map[string]int{}
	for _, name := range all {
		counts[name]++
	}
	d.Printf("%s: of %d messages ann got %d and bob got %d", mode, messages, counts["ann"], counts["bob"])
	return nil
}
