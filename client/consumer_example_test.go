package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/apogeemq/apogee/client"
)

func ExampleClient_Consume() {
	c, err := client.New("127.0.0.1:9876")
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close() // Lets running handlers finish, and commits.

	_, err = c.Consume(context.Background(), client.ConsumerConfig{
		Group:         "billing",
		Subscriptions: []client.Subscription{{Topic: "orders", Tags: "paid || refunded"}},
	}, func(_ context.Context, m *client.Delivery) error {
		fmt.Printf("%s %q\n", m.Tag, m.Body)
		return nil
	})
	if err != nil {
		log.Print(err)
		return
	}
	time.Sleep(time.Minute)
}

func ExampleSuspend() {
	errDatabaseDown := errors.New("the database is down")
	save := func(context.Context, []byte) error { return errDatabaseDown }

	var handler client.Handler = func(ctx context.Context, m *client.Delivery) error {
		if len(m.Body) > 1000 {
			return client.DeadLetter(errors.New("too long to be an order"))
		}
		err := save(ctx, m.Body)
		if errors.Is(err, errDatabaseDown) {
			return client.Suspend(5*time.Second, err)
		}
		return err
	}
	fmt.Println(handler(context.Background(), &client.Delivery{}))
	// Output: suspended for 5s: the database is down
}

func ExampleClient_NewPoller() {
	ctx := context.Background()
	c, err := client.New("127.0.0.1:9876")
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	poller, err := c.NewPoller(ctx, client.PollerConfig{
		Group:         "ledger",
		Subscriptions: []client.Subscription{{Topic: "orders"}},
		ManualCommit:  true,
	})
	for err == nil {
		var batch []*client.Delivery
		if batch, err = poller.Poll(ctx); err == nil {
			fmt.Println("stored", len(batch), "orders")
			err = poller.Commit(ctx)
		}
	}
	log.Print(err)
}

func ExampleClient_NewReader() {
	ctx := context.Background()
	c, err := client.New("127.0.0.1:9876")
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	reader, err := c.NewReader(ctx, client.ReaderConfig{
		Subscriptions: []client.Subscription{{Topic: "orders"}},
		Start:         client.FromTime(time.Now().Add(-time.Hour)),
		StopAtEnd:     true,
	})
	if err != nil {
		log.Print(err)
		return
	}
	for m, err := range reader.All(ctx) {
		if err != nil {
			log.Print(err)
			return
		}
		fmt.Printf("%s %q\n", m.ID, m.Body)
	}
}
