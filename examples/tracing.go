package main

import (
	"context"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/examples/internal/demo"
)

// tracing records who sent a message and who handled it, and reads those records back.
func tracing(ctx context.Context, d *demo.Demo) error {
	// RocketMQ's tools look in client.DefaultTraceTopic unless they are told another.
	topic, traces := d.Name("orders"), d.Name("traces")
	c, err := d.Connect(client.WithTrace(traces))
	if err != nil {
		return err
	}
	defer c.Close()

	receipt, err := c.Send(ctx, client.Message{Topic: topic, Tag: "paid", Keys: []string{"order-1001"}, Body: []byte("20 euros")})
	if err != nil {
		return err
	}
	config := client.ConsumerConfig{Group: d.Name("billing"), Subscriptions: []client.Subscription{{Topic: topic}}, Start: client.FromStart()}
	if _, err := c.Consume(ctx, config, func(context.Context, *client.Delivery) error { return nil }); err != nil {
		return err
	}

	// The records are ordinary messages. Byte 2 ends a record, and byte 1 separates its fields.
	reader, err := c.NewReader(ctx, client.ReaderConfig{Subscriptions: []client.Subscription{{Topic: traces}}, Start: client.FromStart()})
	if err != nil {
		return err
	}
	defer reader.Close()
	records := map[string][]string{}
	for len(records) < 3 {
		m, err := reader.Read(ctx)
		if err != nil {
			return err
		}
		for record := range strings.SplitSeq(string(m.Body), "\x02") {
			if fields := strings.Split(record, "\x01"); slices.Contains(fields, receipt.ID) {
				records[fields[0]] = fields
			}
		}
	}
	pub, before, after := records["Pub"], records["SubBefore"], records["SubAfter"]
	d.Printf("Pub: key %s, tag %s, %s bytes, success %s", pub[7], pub[6], pub[9], pub[13])
	d.Printf("SubBefore: key %s, after %s retries", before[7], before[6])
	d.Printf("SubAfter: key %s, success %s", after[5], after[4])
	return nil
}
