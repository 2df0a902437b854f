package client_test

import (
	"context"
	"database/sql"
	"errors"
	"log"
	"time"

	"github.com/apogeemq/apogee/client"
)

func Example() {
	c, err := client.New("127.0.0.1:9876")
	if err != nil {
		log.Print(err)
		return
	}
	defer c.Close()

	receipt, err := c.Send(context.Background(), client.Message{Topic: "orders", Tag: "paid", Body: []byte(`{"order":7}`)})
	switch {
	case errors.Is(err, client.ErrInDoubt):
		log.Printf("message %s may have been stored: %v", receipt.ID, err)
	case err != nil:
		log.Printf("nothing was stored: %v", err)
	default:
		log.Printf("stored in queue %d at offset %d", receipt.Queue.ID, receipt.Offset)
	}
}

func ExampleClient_SendAsync() {
	c, _ := client.New("127.0.0.1:9876")
	defer c.Close() // Waits for the callbacks.

	// The ordering key keeps these three in order, also through retries.
	for _, step := range []string{"placed", "paid", "shipped"} {
		m := client.Message{Topic: "orders", OrderingKey: "order-7", Body: []byte(step)}
		err := c.SendAsync(context.Background(), m, func(_ client.Receipt, err error) {
			if err != nil {
				log.Printf("%s: %v", step, err)
			}
		})
		if err != nil {
			log.Print(err)
			return
		}
	}
}

func ExampleClient_Recall() {
	c, _ := client.New("127.0.0.1:9876")
	defer c.Close()

	ctx := context.Background()
	receipt, err := c.Send(ctx, client.Message{Topic: "unpaid", Body: []byte("order-7"), Delay: 30 * time.Minute})
	if err == nil {
		err = c.Recall(ctx, receipt.RecallHandle) // The customer has paid after all.
	}
	if err != nil {
		log.Print(err)
	}
}

func ExampleClient_SendTransaction() {
	var db *sql.DB

	// The executor stores the message's id with the order, and the checker looks for it.
	check := func(ctx context.Context, d *client.Delivery) (client.Outcome, error) {
		var stored bool
		err := db.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM orders WHERE message_id = ?)", d.ID).Scan(&stored)
		switch {
		case stored:
			return client.Commit, nil
		case err != nil || time.Since(d.BornAt) < time.Minute: // The executor may still be at work.
			return client.Unknown, err
		default:
			return client.Rollback, nil
		}
	}
	c, _ := client.New("127.0.0.1:9876", client.WithProducerGroup("shop"), client.WithChecker(check))
	defer c.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	m := client.Message{Topic: "orders", Body: []byte("order-7")}
	_, outcome, err := c.SendTransaction(ctx, m, func(ctx context.Context, r client.Receipt) (client.Outcome, error) {
		if _, err := db.ExecContext(ctx, "INSERT INTO orders (id, message_id) VALUES (7, ?)", r.ID); err != nil {
			return client.Unknown, err
		}
		return client.Commit, nil
	})
	log.Print(outcome, err)
}

func ExampleClient_Request() {
	c, _ := client.New("127.0.0.1:9876")
	defer c.Close()

	ctx := context.Background()
	config := client.ConsumerConfig{Group: "pricing", Subscriptions: []client.Subscription{{Topic: "quotes"}}}
	_, err := c.Consume(ctx, config, func(ctx context.Context, request *client.Delivery) error {
		if err := c.Reply(ctx, request, client.Message{Body: []byte("4.20")}); err != nil {
			log.Print(err) // A retry would come too late for the requester.
		}
		return nil
	})
	if err != nil {
		log.Print(err)
		return
	}

	if reply, err := c.Request(ctx, client.Message{Topic: "quotes", Body: []byte("tea")}); err == nil {
		log.Printf("tea costs %s", reply.Body)
	}
}

func ExampleInRooms() {
	c, _ := client.New("127.0.0.1:9876", client.WithSelector(client.InRooms(client.RoundRobin(), "east")))
	defer c.Close()
}

func ExampleHooks() {
	c, _ := client.New("127.0.0.1:9876", client.WithHooks(client.Hooks{
		AfterSend: func(_ context.Context, e client.SendEvent) {
			log.Printf("%s: %d attempts in %v: %v", e.Message.Topic, e.Attempts, time.Since(e.Start), e.Err)
		},
	}))
	defer c.Close()
}
