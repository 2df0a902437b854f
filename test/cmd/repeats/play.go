package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
)

const (
	firstMembers = 2
	// lossAfter is how long nothing may arrive before the rest counts as lost.
	// Stock clients can sit on a queue until their next division, 20 s away.
	lossAfter = 45 * time.Second
)

type result struct{ sent, scaleOut, restart, lost int }

// play takes one group through a scale-out and a rolling restart.
func (c *count) play(ctx context.Context, b broker, name string, program program) (r result, err error) {
	ctx, cancel := context.WithCancel(ctx)
	f := &fleet{argv: program(b.nameServer, name, c.Work), tally: newTally()}
	defer f.wait()
	defer cancel()
	if err := c.createTopic(ctx, b, name); err != nil {
		return r, err
	}
	for range firstMembers {
		if err := f.add(ctx); err != nil {
			return r, err
		}
	}
	stopLoad, err := c.load(ctx, b, name, f.tally)
	if err != nil {
		return r, err
	}
	time.Sleep(c.Pause)
	err = c.scaleOut(ctx, f)
	_, between, _ := f.tally.counts()
	if err == nil {
		err = c.restart(ctx, f)
	}
	if err = errors.Join(err, stopLoad()); err != nil {
		return r, err
	}
	c.awaitRest(ctx, f.tally)
	sent, repeats, lost := f.tally.counts()
	return result{sent, between, repeats - between, lost}, ctx.Err()
}

func (c *count) scaleOut(ctx context.Context, f *fleet) error {
	for len(f.members) < c.Members {
		if err := f.add(ctx); err != nil {
			return err
		}
		time.Sleep(c.Pause)
	}
	return nil
}

func (c *count) restart(ctx context.Context, f *fleet) error {
	for range c.Members {
		if err := f.stopOldest(); err != nil {
			return err
		}
		time.Sleep(c.Pause)
		if err := c.scaleOut(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

// awaitRest waits for the missing messages, and then a pause for late repeats.
func (c *count) awaitRest(ctx context.Context, t *tally) {
	for last, progress := -1, time.Now(); last != 0 && time.Since(progress) < lossAfter && ctx.Err() == nil; {
		if _, _, missing := t.counts(); missing != last {
			last, progress = missing, time.Now()
		}
		time.Sleep(c.Pause)
	}
}

func (c *count) createTopic(ctx context.Context, b broker, name string) error {
	reply, err := harness.Request(ctx, b.address, wire.UpdateTopic, harness.Fields{
		"topic": name, "defaultTopic": "TBW102", "readQueueNums": c.Queues, "writeQueueNums": c.Queues,
		"perm": wire.Permissions(true, true), "topicFilterType": "SINGLE_TAG", "order": false,
	})
	if err != nil || reply.Code != wire.Success {
		return errors.Join(err, fmt.Errorf("cannot create topic %s: %s", name, reply.Remark))
	}
	// RocketMQ tells its name server a moment later.
	for retry := time.Tick(20 * time.Millisecond); ; <-retry {
		reply, err := harness.Request(ctx, b.nameServer, wire.GetRoute, harness.Fields{"topic": name})
		if err != nil || reply.Code == wire.Success {
			return err
		}
	}
}

// load sends numbered messages at the set rate until it is stopped. Each is tried
// once, so that no repeat is the producer's.
func (c *count) load(ctx context.Context, b broker, topic string, t *tally) (stop func() error, err error) {
	producer, err := client.New(b.nameServer, client.WithMaxAttempts(1))
	if err != nil {
		return nil, err
	}
	stopping, stopped := make(chan struct{}), make(chan error, 1)
	go func() {
		var err error
		for n, began, tick := 0, time.Now(), time.Tick(5*time.Millisecond); err == nil; {
			select {
			case <-stopping:
				stopped <- nil
				return
			case <-tick:
			}
			for due := int(time.Since(began).Seconds() * float64(c.Rate)); n < due && err == nil; n++ {
				number := n
				err = producer.SendAsync(ctx, client.Message{Topic: topic, Body: []byte(strconv.Itoa(n))}, func(_ client.Receipt, err error) {
					if err == nil {
						t.acknowledged(number)
					}
				})
			}
		}
		stopped <- err
	}()
	return func() error {
		close(stopping)
		return errors.Join(<-stopped, producer.Close())
	}, nil
}
