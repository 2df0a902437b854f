package app

import (
	"context"
	"testing"
	"time"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/client"
)

func TestReminderComesAfterADay(t *testing.T) {
	broker := apogeetest.Start(t)
	c, err := client.New(broker.NameServer())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	if _, err := c.Send(ctx, client.Message{Topic: "reminders", Body: []byte("call back"), Delay: 24 * time.Hour}); err != nil {
		t.Fatal(err)
	}
	broker.Advance(24 * time.Hour)

	reader, err := c.NewReader(ctx, client.ReaderConfig{Subscriptions: []client.Subscription{{Topic: "reminders"}}, Start: client.FromStart()})
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if m, err := reader.Read(ctx); err != nil || string(m.Body) != "call back" {
		t.Fatalf("got %+v, %v", m, err)
	}
}
