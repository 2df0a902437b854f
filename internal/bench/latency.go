package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

const (
	// DefaultPause is about twice the period at which RocketMQ polls its log.
	DefaultPause = 2 * time.Millisecond
	// maxPause keeps the busy wait between sends short.
	maxPause = time.Second
)

// LatencyConfig shapes a run that times deliveries.
type LatencyConfig struct {
	Limit
	BodySize int
	// Pause bounds the random wait before each send. Without one, sends fall in
	// step with a broker that polls its log, and always wait its whole period.
	Pause time.Duration
}

// Validate names what is wrong with c.
func (c LatencyConfig) Validate() error {
	return errors.Join(c.validate(), checkRange("the body size", c.BodySize, maxRequestBodies), checkSpan("the pause", c.Pause, maxPause))
}

// Latency sends one message at a time to the topic's first broker, where a
// consumer waits in a long poll on every queue. Its latency is from the write
// of a send to the consumer's receipt. Nobody else may be sending to the topic.
func (t *Topic) Latency(ctx context.Context, config LatencyConfig) (Result, error) {
	if err := config.Validate(); err != nil {
		return Result{}, err
	}
	b := t.brokers[0]
	consumer, err := t.waitAtEnds(ctx, b)
	if err != nil {
		return Result{}, err
	}
	defer consumer.conn.close()
	producer, err := t.access.dial(ctx, b.address)
	if err != nil {
		return Result{}, err
	}
	defer producer.close()
	p := &probe{
		config:   config,
		template: t.newTemplate(b, newContent(config.BodySize, 1)),
		producer: producer,
		consumer: consumer,
		receipts: make(chan delivery, 1),
		done:     make(chan struct{}),
	}
	return t.measure(ctx, p.send, p.receive)
}

// probe is a producer and a consumer that take turns.
type probe struct {
	config   LatencyConfig
	template *template
	producer *conn
	consumer *consumer
	receipts chan delivery
	done     chan struct{} // Closed when the producer stops.
}

func (p *probe) send(ctx context.Context, m *meter) error {
	defer context.AfterFunc(ctx, p.producer.close)()
	defer p.consumer.conn.close()
	defer close(p.done)
	budget := p.config.budget(1)
	for {
		spin(rand.N(p.config.Pause + 1))
		number, granted := budget.take(1, m.now())
		if granted == 0 {
			return nil
		}
		if err := p.timeOne(ctx, m, number); err != nil {
			return err
		}
	}
}

func (p *probe) timeOne(ctx context.Context, m *meter, number int64) error {
	p.template.patch(p.producer.signer, p.template.frame, number, 0, time.Now().UnixMilli())
	sentAt := m.now()
	reply, err := p.producer.exchange(p.template.frame)
	if err != nil {
		return err
	}
	if reply.Code != wire.Success {
		m.fail(1, reply)
		return nil
	}
	select {
	case d := <-p.receipts:
		if d.messages != 1 || int64(d.queue) != number%p.template.queues || d.arrivedAt < sentAt {
			return fmt.Errorf("queue %d delivered a message that was not the one in flight; use a topic without other producers", d.queue)
		}
		m.succeed(1, d.bodyBytes, d.arrivedAt-sentAt)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *probe) receive(_ context.Context, m *meter) error {
	err := p.consumer.follow(m, func(d delivery) {
		if d.messages > 0 {
			select {
			case p.receipts <- d:
			case <-p.done:
			}
		}
	})
	select {
	case <-p.done:
		return nil
	default:
		return err
	}
}

// spin waits without a timer. An idle Go process wakes on whole milliseconds,
// which is the very period of RocketMQ's polling.
func spin(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
		runtime.Gosched()
	}
}
