package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

// The habits of Java's push consumer.
const (
	pullSize          = 32
	pullHold          = 15 * time.Second
	heartbeatInterval = 30 * time.Second
)

const (
	heartbeatOpaque = -1 // A pull's opaque is its queue.
	pullReadSize    = 1 << 20
)

// consumer reads a broker's queues as a push consumer does: it subscribes by
// heartbeat, keeps one pull in flight for each queue, and commits with the next
// pull. It checks that each queue's messages come once and in order.
type consumer struct {
	conn   *conn
	topic  *Topic
	broker broker
	filter Filter
	queues []cursor
	out    []byte // Requests for the next write.

	inspect func(message.Stored) error // If set, it sees each message.

	id          string
	broadcast   bool
	version     int64 // Of the subscription.
	heartbeat   []byte
	heartbeatAt time.Time
}

type cursor struct {
	next     int64
	pulledAt time.Duration
}

// delivery is what one pull brought.
type delivery struct {
	queue     int
	messages  int
	passed    int // Messages that the cursor moved over, whether or not they came.
	bodyBytes int
	pulledAt  time.Duration
	arrivedAt time.Duration
}

// subscribe joins the topic's group on b, to read each queue from its offset. Members
// of a broadcast are numbered from 1, and 0 is a consumer that has its group to itself.
func (t *Topic) subscribe(ctx context.Context, b broker, offsets []int64, filter Filter, member int) (*consumer, error) {
	c := &consumer{id: fmt.Sprintf("127.0.0.1@%s#%d", t.group, member), broadcast: member > 0, topic: t, broker: b, filter: filter, version: time.Now().UnixMilli(), heartbeatAt: time.Now()}
	for _, offset := range offsets {
		c.queues = append(c.queues, cursor{next: offset})
	}
	var err error
	if c.heartbeat, err = c.encodeHeartbeat(); err != nil {
		return nil, err
	}
	if c.conn, err = t.access.dial(ctx, b.address); err != nil {
		return nil, err
	}
	c.conn.stream.SetBuffer(make([]byte, pullReadSize))
	t.subscribed = true
	if _, err := c.conn.call(wire.Heartbeat, nil, c.heartbeat); err != nil {
		c.conn.close()
		return nil, err
	}
	return c, nil
}

// leave tells the broker, which would otherwise make the next consumer wait for this one.
func (c *consumer) leave() error {
	_, err := c.conn.call(wire.UnregisterClient, fields{"clientID": c.id, "consumerGroup": c.topic.group}, nil)
	return err
}

func (c *consumer) encodeHeartbeat() ([]byte, error) {
	t, filter, model := c.topic, c.filter, "CLUSTERING"
	if c.broadcast {
		model = "BROADCASTING"
	}
	expression, tags, hashes := tag, []string{tag}, []int32{wire.JavaHash(tag)}
	if filter == BySQL {
		expression, tags, hashes = MatchingSQL, tags[:0], hashes[:0]
	}
	type object = map[string]any
	return json.Marshal(object{
		"clientID":        c.id,
		"producerDataSet": []object{},
		"consumerDataSet": []object{{
			"groupName": t.group, "consumeType": "CONSUME_PASSIVELY", "messageModel": model,
			"consumeFromWhere": "CONSUME_FROM_FIRST_OFFSET", "unitMode": false,
			"subscriptionDataSet": []object{{
				"topic": t.name, "subString": expression, "expressionType": filter.expressionType(), "tagsSet": tags,
				"codeSet": hashes, "subVersion": c.version, "classFilterMode": false,
			}},
		}},
	})
}

// pull asks for a queue's next messages, at the next flush.
func (c *consumer) pull(queue int, now time.Duration) {
	cursor := &c.queues[queue]
	cursor.pulledAt = now
	var flags int64
	if c.filter == everything { // Or a backlog that ends without a match could hold its last pull.
		flags = wire.PullMayWait
	}
	if cursor.next > 0 && !c.broadcast {
		flags |= wire.PullCommitsOffset
	}
	request := beginRequest(c.conn.signer, c.out, wire.PullMessage, int32(queue))
	request.Text("consumerGroup", c.topic.group)
	request.Text("topic", c.topic.name)
	request.Text("bname", c.broker.name)
	request.Int("queueId", int64(queue))
	request.Int("queueOffset", cursor.next)
	request.Int("maxMsgNums", pullSize)
	request.Int("sysFlag", flags)
	request.Int("commitOffset", cursor.next)
	request.Int("suspendTimeoutMillis", pullHold.Milliseconds())
	request.Int("subVersion", c.version)
	request.Text("expressionType", c.filter.expressionType())
	c.out = request.End(nil)
}

func (c *consumer) flush() error {
	if time.Since(c.heartbeatAt) >= heartbeatInterval {
		request := beginRequest(c.conn.signer, c.out, wire.Heartbeat, heartbeatOpaque)
		c.out, c.heartbeatAt = request.End(c.heartbeat), time.Now()
	}
	if len(c.out) == 0 {
		return nil
	}
	requests := c.out
	c.out = c.out[:0]
	return c.conn.write(requests)
}

// receive waits for answers to pulls and hands over each, empty ones included.
func (c *consumer) receive(m *meter, handle func(delivery)) error {
	return c.conn.readReplies(func(reply *wire.Frame) error {
		queue := int(reply.Opaque)
		if queue == heartbeatOpaque {
			return refusal(reply)
		}
		if queue < 0 || queue >= len(c.queues) {
			return fmt.Errorf("a reply names pull %d, which is not in flight", queue)
		}
		d := delivery{queue: queue, pulledAt: c.queues[queue].pulledAt, arrivedAt: m.now()}
		if err := c.advance(reply, &d); err != nil {
			return fmt.Errorf("pull from queue %d of %s: %w", queue, c.broker.name, err)
		}
		handle(d)
		return nil
	})
}

// advance moves a queue's cursor over the reply's messages, and counts them in d.
func (c *consumer) advance(reply *wire.Frame, d *delivery) error {
	if err := refusal(reply); err != nil && reply.Code != wire.PullNotFound && reply.Code != wire.PullRetryImmediately {
		return err
	}
	cursor := &c.queues[d.queue]
	from := cursor.next
	for rest := reply.Body; len(rest) > 0; {
		stored, after, err := message.Cut(rest)
		if err != nil {
			return err
		}
		if int(stored.Queue()) != d.queue || !c.mayGoOn(cursor.next, stored.QueueOffset()) {
			return fmt.Errorf("offset %d of queue %d came in place of offset %d", stored.QueueOffset(), stored.Queue(), cursor.next)
		}
		if c.inspect != nil {
			if err := c.inspect(stored); err != nil {
				return err
			}
		}
		cursor.next = stored.QueueOffset() + 1
		d.messages++
		d.bodyBytes += len(stored.Body())
		rest = after
	}
	args := reply.Args()
	next := args.Int64("nextBeginOffset")
	if err := args.Err(); err != nil {
		return err
	}
	if !c.mayGoOn(cursor.next, next) {
		return fmt.Errorf("the broker went on to offset %d, and offset %d has not come", next, cursor.next)
	}
	cursor.next, d.passed = next, int(next-from)
	return nil
}

// mayGoOn allows a gap only where a filter explains it.
func (c *consumer) mayGoOn(expected, offset int64) bool {
	return offset == expected || offset > expected && c.filter != everything
}

// follow keeps a pull waiting on every queue, until the connection fails or is closed.
func (c *consumer) follow(m *meter, handle func(delivery)) error {
	pullAgain := func(d delivery) {
		c.pull(d.queue, d.arrivedAt)
		handle(d)
	}
	for {
		if err := c.receive(m, pullAgain); err != nil {
			return err
		}
		if err := c.flush(); err != nil {
			return err
		}
	}
}

// waitAtEnds returns a consumer that has a pull waiting at the end of each of b's queues.
func (t *Topic) waitAtEnds(ctx context.Context, b broker) (*consumer, error) {
	ends, err := t.endsOn(ctx, b)
	if err != nil {
		return nil, err
	}
	c, err := t.subscribe(ctx, b, ends, everything, 0)
	if err != nil {
		return nil, err
	}
	for queue := range ends {
		c.pull(queue, 0)
	}
	if err := c.flush(); err != nil {
		c.conn.close()
		return nil, err
	}
	return c, nil
}
