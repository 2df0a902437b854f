//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

// subject is a kind of client, with its default settings.
type subject struct {
	send func(ctx context.Context, topic, body string) error
	// consume starts a consumer that runs until ctx ends. It is nil if there is none.
	consume func(ctx context.Context, topic string, deliver func(body string)) error
	close   func()
}

var subjectsByName = map[string]func(context.Context, scene) (subject, error){
	"bare": bare, "apogee": apogee,
	"go": stock(harness.GoDriver), "java4": stock(harness.Java4.Driver), "java5": stock(harness.Java5.Driver),
}

// bare knows no routes, and sends to a surviving member.
func bare(_ context.Context, s scene) (subject, error) {
	sender := &bareSender{address: s.survivors[0].Broker}
	send := func(ctx context.Context, topic, body string) error { return sender.send(ctx, topic, 0, body) }
	return subject{send: send, close: sender.close}, nil
}

type bareSender struct {
	address string
	mu      sync.Mutex
	conn    *harness.Conn
}

func (b *bareSender) send(ctx context.Context, topic string, queue int, body string) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.conn == nil {
		if b.conn, err = harness.Dial(ctx, b.address); err != nil {
			return err
		}
	}
	reply, err := b.conn.Send(ctx, harness.Message{Topic: topic, Queue: queue, ID: rand.Text(), Body: body})
	if err != nil {
		b.conn.Close()
		b.conn = nil
	} else if reply.Code != wire.Success {
		err = fmt.Errorf("code %d: %s", reply.Code, reply.Remark)
	}
	return err
}

func (b *bareSender) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.conn != nil {
		b.conn.Close()
	}
}

func apogee(_ context.Context, s scene) (subject, error) {
	nameServers := strings.Join([]string{s.leader.NameServer, s.survivors[0].NameServer, s.survivors[1].NameServer}, ",")
	c, err := client.New(nameServers, client.WithLogger(slog.New(slog.DiscardHandler)))
	return subject{
		send: func(ctx context.Context, topic, body string) error {
			_, err := c.Send(ctx, client.Message{Topic: topic, Body: []byte(body)})
			return err
		},
		consume: func(ctx context.Context, topic string, deliver func(string)) error {
			config := client.ConsumerConfig{Group: topic, Subscriptions: []client.Subscription{{Topic: topic}}}
			_, err := c.Consume(ctx, config, func(_ context.Context, m *client.Delivery) error {
				deliver(string(m.Body))
				return nil
			})
			return err
		},
		close: func() { c.Close() },
	}, err
}

// stock clients are given the name server of a survivor.
func stock(build func(ctx context.Context, dir string) (*exec.Cmd, error)) func(context.Context, scene) (subject, error) {
	var built *exec.Cmd
	return func(ctx context.Context, s scene) (subject, error) {
		if built == nil {
			dir, err := os.MkdirTemp(s.root, "driver-")
			if err == nil {
				built, err = build(ctx, dir)
			}
			if err != nil {
				return subject{}, err
			}
		}
		d, err := harness.StartDriver(&exec.Cmd{Path: built.Path, Args: built.Args, Env: built.Env})
		if err != nil {
			return subject{}, err
		}
		c := &stockClient{d, s.survivors[0].NameServer}
		return subject{c.send, c.consume, d.Kill}, nil
	}
}

type stockClient struct {
	*harness.Driver
	nameServer string
}

func (c *stockClient) send(_ context.Context, topic, body string) error {
	send := driver.Send{Mode: driver.Sync, Messages: []driver.Message{{Topic: topic, Body: body}}}
	return c.Call("producer.Send", send, new([]driver.Receipt))
}

// open tries again, as a cold JVM on a busy machine can miss its own time limits.
func (c *stockClient) open(kind string, config driver.Config) (err error) {
	config.NameServer, config.StockTimeouts = c.nameServer, true
	for range 3 {
		if err = c.Call("Driver.Open"+kind, config, new(driver.None)); err == nil {
			break
		}
	}
	return err
}

// consume opens the producer too, so that both have routes of the same age.
func (c *stockClient) consume(ctx context.Context, topic string, deliver func(string)) error {
	if err := c.open("Producer", driver.Config{Name: "producer", Group: harness.ProducerGroup}); err != nil {
		return err
	}
	config := driver.Config{Name: "consumer", Group: topic, Subscriptions: map[string]string{topic: "*"}}
	if err := c.open("PushConsumer", config); err != nil {
		return err
	}
	go func() {
		for ctx.Err() == nil {
			var deliveries []driver.Delivery
			if c.Call("consumer.Poll", driver.None{}, &deliveries) != nil {
				return // The probe reports the silence.
			}
			for _, d := range deliveries {
				deliver(d.Message.Body)
			}
		}
	}()
	return nil
}
