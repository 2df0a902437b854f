package bench

import (
	"bytes"
	"context"

	"github.com/apogeemq/apogee/internal/wire"
)

// SendOneWay asks for an answer only to the last of each InFlight messages, so that no
// broker is flooded into dropping them. It counts those that reach their queues.
func (t *Topic) SendOneWay(ctx context.Context, config SendConfig) (Result, error) {
	if err := config.ValidateSingly(); err != nil {
		return Result{}, err
	}
	content, budget := newContent(config.BodySize, 1), config.budget(1)
	return t.Arrivals(ctx, 0, func() (Result, error) {
		return t.onConnections(ctx, config.Connections, func(b broker, c *conn, m *meter) error {
			template := t.newTemplate(b, content)
			size, flagAt := len(template.frame), bytes.Index(template.frame, []byte(`"flag":`))+len(`"flag":`)
			frames := bytes.Repeat(template.frame, config.InFlight)
			for {
				now := m.now()
				first, count := budget.take(config.InFlight, now)
				if count == 0 {
					return nil
				}
				for i := range count {
					template.patch(c.signer, frames[i*size:][:size], first+int64(i), 0, m.start.Add(now).UnixMilli())
					frames[i*size+flagAt] = '0' + byte(wire.FlagOneWay)
				}
				frames[(count-1)*size+flagAt] = '0'
				// Even if it is refused, the others may be stored. The queues will tell.
				if _, err := c.exchange(frames[:count*size]); err != nil {
					return err
				}
				m.succeed(count, count*config.BodySize, m.now()-now)
			}
		})
	})
}

// onConnections measures work on so many connections to each broker.
func (t *Topic) onConnections(ctx context.Context, connections int, work func(broker, *conn, *meter) error) (Result, error) {
	var tasks []task
	for _, b := range t.brokers {
		for range connections {
			c, err := t.access.dial(ctx, b.address)
			if err != nil {
				return Result{}, err
			}
			defer c.close()
			tasks = append(tasks, func(ctx context.Context, m *meter) error {
				defer context.AfterFunc(ctx, c.close)()
				return work(b, c, m)
			})
		}
	}
	return t.measure(ctx, tasks...)
}
