package main

import (
	"context"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/examples/internal/demo"
)

// tags gives each group only the messages that it asks for, by tag or by SQL.
func tags(ctx context.Context, d *demo.Demo) error {
	c, err := d.Connect()
	if err != nil {
		return err
	}
	defer c.Close()
	topic := d.Name("orders")

	for _, event := range []struct{ tag, amount string }{{"created", "20"}, {"paid", "20"}, {"created", "500"}, {"paid", "500"}, {"refunded", "500"}} {
		m := client.Message{
			Topic: topic, Tag: event.tag, Properties: map[string]string{"amount": event.amount},
			OrderingKey: "shop", Body: []byte(event.tag + " " + event.amount),
		}
		if _, err := c.Send(ctx, m); err != nil {
			return err
		}
	}

	for _, team := range []struct {
		name  string
		wants client.Subscription
	}{
		{"audit", client.Subscription{Topic: topic}},
		{"accounts", client.Subscription{Topic: topic, Tags: "paid||refunded"}},
		{"fraud", client.Subscription{Topic: topic, SQL: "TAGS <> 'created' AND amount > 100"}},
	} {
		// One group has one subscription to a topic, so each filter has a group of its own.
		poller, err := c.NewPoller(ctx, client.PollerConfig{Group: d.Name(team.name), Subscriptions: []client.Subscription{team.wants}, Start: client.FromStart()})
		if err != nil {
			return err
		}
		var got []string
		for !slices.Contains(got, "refunded 500") {
			batch, err := poller.Poll(ctx)
			if err != nil {
				return err
			}
			for _, m := range batch {
				got = append(got, string(m.Body))
			}
		}
		d.Printf("%s: %s", team.name, strings.Join(got, ", "))
	}
	return nil
}
