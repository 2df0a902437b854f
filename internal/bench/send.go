package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

const (
	maxConnections = 10_000
	maxInFlight    = 100_000
	maxBatchSize   = 10_000
	// maxRequestBodies is above what brokers take, so that their refusal can be
	// seen, and leaves room in a frame for the rest.
	maxRequestBodies = wire.MaxFrameSize / 2
	// writeSize bounds a connection's buffer, unless a single frame is larger.
	writeSize = 256 << 10
)

// SendConfig shapes the load of producers.
type SendConfig struct {
	Limit
	Connections int // To each broker.
	InFlight    int // Unanswered requests on each connection.
	BodySize    int
	BatchSize   int // Messages in a request; 1 makes ordinary sends.
}

// Validate names what is wrong with c.
func (c SendConfig) Validate() error {
	return errors.Join(
		c.validate(),
		checkRange("connections", c.Connections, maxConnections),
		checkRange("requests in flight", c.InFlight, maxInFlight),
		checkRange("messages in a batch", c.BatchSize, maxBatchSize),
		checkRange("the body size", c.BodySize, maxRequestBodies/max(c.BatchSize, 1)),
	)
}

// ValidateSingly is Validate for the workloads whose messages cannot go in batches.
func (c SendConfig) ValidateSingly() error {
	if c.BatchSize > 1 {
		return errors.Join(c.Validate(), fmt.Errorf("this workload sends messages singly, not in batches of %d", c.BatchSize))
	}
	return c.Validate()
}

func checkRange(name string, value, most int) error {
	if value < 1 || value > most {
		return fmt.Errorf("%s must be from 1 to %d, not %d", name, most, value)
	}
	return nil
}

// Send keeps the configured requests in flight, over the queues in turn. Its
// latency is from a request's write to its reply. A refused send is no error:
// it is counted among the result's failures.
func (t *Topic) Send(ctx context.Context, config SendConfig) (Result, error) {
	if err := config.Validate(); err != nil {
		return Result{}, err
	}
	return t.send(ctx, config, newContent(config.BodySize, config.BatchSize), nil)
}

// SendPaced is Send at a steady number of requests a second.
func (t *Topic) SendPaced(ctx context.Context, config SendConfig, perSecond int) (Result, error) {
	if err := errors.Join(config.Validate(), checkRange("the rate", perSecond, int(time.Second))); err != nil {
		return Result{}, err
	}
	return t.send(ctx, config, newContent(config.BodySize, config.BatchSize), newPace(perSecond))
}

// send is as fast as the broker allows, unless it has a pace.
func (t *Topic) send(ctx context.Context, config SendConfig, content *content, pace *pace) (Result, error) {
	budget := config.budget(config.BatchSize)
	var tasks []task
	for _, b := range t.brokers {
		template := t.newTemplate(b, content)
		for range config.Connections {
			c, err := t.access.dial(ctx, b.address)
			if err != nil {
				return Result{}, err
			}
			defer c.close()
			p := newPipeline(c, template, budget, config.InFlight)
			p.pace = pace
			if content.transactional {
				p.commits = &commits{topic: t, broker: b, signer: t.access.signer()}
			}
			tasks = append(tasks, p.writeRequests, p.readReplies)
		}
	}
	return t.measure(ctx, tasks...)
}

// pipeline is one producer's connection. Reading has a goroutine of its own,
// since a broker that cannot write its replies may stop taking requests.
//
// Each request in flight has a slot, which its opaque names.
type pipeline struct {
	conn     *conn
	template *template
	budget   *budget
	frames   []byte // Copies of the template's frame, for one write.
	window   *window
	pace     *pace    // May be nil.
	commits  *commits // Nil unless sends are transactional.
}

func newPipeline(c *conn, t *template, b *budget, inFlight int) *pipeline {
	perWrite := min(max(writeSize/len(t.frame), 1), inFlight)
	return &pipeline{conn: c, template: t, budget: b, frames: bytes.Repeat(t.frame, perWrite), window: newWindow(inFlight)}
}

func (p *pipeline) writeRequests(ctx context.Context, m *meter) error {
	defer p.conn.close() // Which ends the reader.
	defer context.AfterFunc(ctx, p.conn.close)()
	frameSize := len(p.template.frame)
	slots := make([]int, len(p.frames)/frameSize)
	for {
		free, err := p.window.awaitFree(ctx)
		if err != nil {
			return err
		}
		if err := p.commits.flush(p.conn); err != nil {
			return err
		}
		want, err := p.pace.await(ctx, min(free, len(slots)))
		if err != nil {
			return err
		}
		now := m.now()
		first, count := p.budget.take(want, now)
		if count == 0 {
			break
		}
		p.window.occupy(slots[:count], now)
		bornTime := m.start.Add(now).UnixMilli()
		for i, slot := range slots[:count] {
			p.template.patch(p.conn.signer, p.frames[i*frameSize:][:frameSize], first+int64(i), slot, bornTime)
		}
		if err := p.conn.write(p.frames[:count*frameSize]); err != nil {
			return err
		}
	}
	if err := p.window.finish(ctx); err != nil {
		return err
	}
	return p.commits.flush(p.conn)
}

func (p *pipeline) readReplies(_ context.Context, m *meter) error {
	var now time.Duration
	batchSize := p.template.batchSize
	record := func(reply *wire.Frame) error {
		if now == 0 {
			now = m.now()
		}
		if reply.Opaque == oneWayOpaque {
			return nil // An overloaded RocketMQ answers one-way commits. They show as missing messages.
		}
		// Ahead of the release, after which the writer may finish.
		if err := p.commits.add(reply); err != nil {
			return err
		}
		sentAt, ok := p.window.release(int(reply.Opaque) - firstOpaque)
		switch {
		case !ok:
			return fmt.Errorf("a reply names request %d, which is not in flight", reply.Opaque)
		case reply.Code == wire.Success:
			m.succeed(batchSize, batchSize*p.template.bodySize, now-sentAt)
		default:
			m.fail(batchSize, reply)
		}
		return nil
	}
	for {
		now = 0 // Replies that came together share one reading of the clock.
		if err := p.conn.readReplies(record); err != nil {
			if p.window.finished.Load() {
				return nil
			}
			return err
		}
		p.window.announce()
	}
}
