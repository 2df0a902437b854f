package dedup_test

import (
	"context"
	"fmt"
	"log"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/client/dedup"
)

func ExampleGuard_Wrap() {
	config := client.ConsumerConfig{Group: "billing", Subscriptions: []client.Subscription{{Topic: "orders"}}}
	guard, err := dedup.ForConsumer(config, dedup.Config{By: dedup.ByKeys})
	if err != nil {
		log.Fatal(err)
	}
	handle := guard.Wrap(func(_ context.Context, m *client.Delivery) error {
		fmt.Println("charging for", m.Keys[0])
		return nil
	})

	// An application passes config and handle to Client.Consume, which does this:
	for _, payment := range []string{"p-1", "p-2", "p-1"} {
		m := &client.Delivery{Topic: "orders", Keys: []string{payment}}
		if err := handle(context.Background(), m); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// charging for p-1
	// charging for p-2
}
