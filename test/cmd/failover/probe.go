//go:build linux

package main

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

const (
	queues = 4
	// sendPause is between the sends of a producer, and of the feed of a consumer.
	sendPause = 10 * time.Millisecond
	// quiet is the longest silence of a client that is well.
	quiet = time.Second
)

// pulse is a series of events.
type pulse struct {
	last    time.Time
	longest time.Duration
}

func (p *pulse) beat() {
	now := time.Now()
	p.last, p.longest = now, max(p.longest, now.Sub(p.last))
}

// probe watches one client. Its producer sends to one topic. Its consumer reads another,
// which is fed through a surviving member, so neither waits for the other.
type probe struct {
	name     string
	consumes bool

	mu         sync.Mutex
	sends      pulse
	deliveries [queues]pulse
	failed     int
	failure    error // Of the latest send.
	delivered  map[int]bool
	repeats    int
	// awaited has the time of each message of the feed that is acknowledged and not delivered.
	awaited map[int]time.Time
}

func startProbe(ctx context.Context, running *sync.WaitGroup, name string, c subject, s scene) (*probe, error) {
	p := &probe{name: name, consumes: c.consume != nil, delivered: map[int]bool{}, awaited: map[int]time.Time{}}
	repeat := func(step func(n int)) {
		running.Go(func() {
			for n := 0; nap.For(ctx, sendPause) == nil; n++ {
				step(n)
			}
		})
	}
	if p.consumes {
		feed := &bareSender{address: s.survivors[1].Broker}
		context.AfterFunc(ctx, feed.close)
		if err := feed.send(ctx, "to-"+name, 0, "-1"); err != nil { // Creates the topic.
			return nil, err
		}
		if err := c.consume(ctx, "to-"+name, p.noteDelivery); err != nil {
			return nil, err
		}
		repeat(func(n int) {
			if feed.send(ctx, "to-"+name, n%queues, strconv.Itoa(n)) == nil {
				p.noteFed(n)
			}
		})
	}
	repeat(func(n int) { p.noteSend(c.send(ctx, "from-"+name, strconv.Itoa(n))) })
	return p, nil
}

func (p *probe) noteSend(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure = err; err != nil {
		p.failed++
	} else {
		p.sends.beat()
	}
}

func (p *probe) noteFed(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.delivered[n] {
		p.awaited[n] = time.Now()
	}
}

func (p *probe) noteDelivery(body string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch n, err := strconv.Atoi(body); {
	case err != nil || n < 0:
	case p.delivered[n]:
		p.repeats++
	default:
		p.delivered[n] = true
		delete(p.awaited, n)
		p.deliveries[n%queues].beat()
	}
}

// begin forgets what was seen while the client started.
func (p *probe) begin() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sends.longest, p.failed, p.repeats = 0, 0, 0
	for i := range p.deliveries {
		p.deliveries[i].longest = 0
	}
}

// trouble returns what is amiss just now. A message that is lost stays amiss.
func (p *probe) trouble() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure != nil || time.Since(p.sends.last) > quiet {
		return fmt.Errorf("the sends of %s do not succeed: %v", p.name, p.failure) //nolint:errorlint // It may be nil.
	}
	for queue, d := range p.deliveries {
		if p.consumes && time.Since(d.last) > quiet {
			return fmt.Errorf("%s is given nothing from queue %d", p.name, queue)
		}
	}
	for n, since := range p.awaited {
		if time.Since(since) > quiet {
			return fmt.Errorf("%s has not been given message %d, which was acknowledged", p.name, n)
		}
	}
	return nil
}

func (p *probe) seen() outcome {
	p.mu.Lock()
	defer p.mu.Unlock()
	seen := outcome{sendGap: p.sends.longest, failed: p.failed, repeats: p.repeats}
	for _, d := range p.deliveries {
		seen.deliveryGap = max(seen.deliveryGap, d.longest)
	}
	return seen
}
