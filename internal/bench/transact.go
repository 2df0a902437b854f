package bench

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

// commitPatience is how long the queues may stand still before the commits
// that are missing count as lost. RocketMQ drops those that it cannot keep up with.
const commitPatience = 2 * time.Second

// Transact sends half messages as Send does, and commits each on its reply. A
// commit gets no answer, so the result counts the messages that reached their
// queues, over the time until the last did. Its latency is that of a half
// message. It answers no check-back. Nobody else may be sending to the topic.
func (t *Topic) Transact(ctx context.Context, config SendConfig) (Result, error) {
	if err := config.ValidateSingly(); err != nil {
		return Result{}, err
	}
	from, err := t.Ends(ctx)
	if err != nil {
		return Result{}, err
	}
	content := newContent(config.BodySize, 1)
	content.transactional = true
	result, err := t.send(ctx, config, content, nil)
	if err != nil {
		return Result{}, err // Half messages alone are no result.
	}
	sentBy := time.Now()
	growth, err := t.AwaitGrowth(ctx, from, result.Messages, commitPatience)
	if err != nil {
		return Result{}, err
	}
	result.Uncommitted, result.Messages = result.Messages-growth.Messages, growth.Messages
	result.Elapsed += growth.By.Sub(sentBy)
	result.Rate, result.WorstRate = perSecond(result.Messages, result.Elapsed), 0
	result.BodyRate = result.Rate * float64(config.BodySize)
	return result, nil
}

// commits passes one-way commits from a connection's reader to its writer. If
// nil, it does nothing.
type commits struct {
	topic  *Topic
	broker broker

	mu      sync.Mutex
	signer  *wire.Signer
	waiting []byte
	writing []byte // The writer's own.
}

// add commits the half message that reply acknowledges, with the Java client's fields.
func (c *commits) add(reply *wire.Frame) error {
	if c == nil || reply.Code != wire.Success {
		return nil
	}
	args := reply.Args()
	offsetID, uniqueID, queueOffset := args.Bytes("msgId"), args.Bytes("transactionId"), args.Int64("queueOffset")
	if err := args.Err(); err != nil {
		return fmt.Errorf("read the reply to a half message: %w", err)
	}
	var position [8]byte // It ends the id.
	if n, _ := hex.Decode(position[:], offsetID[max(len(offsetID)-2*len(position), 0):]); n < len(position) {
		return fmt.Errorf("the id of a half message, %q, holds no position", offsetID)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	request := c.signer.Begin(c.waiting, wire.Header{Code: wire.EndTransaction, Version: wire.Version, Opaque: oneWayOpaque, Flags: wire.FlagOneWay})
	request.Text("producerGroup", c.topic.group)
	request.Text("topic", c.topic.name)
	request.Text("bname", c.broker.name)
	request.Int("tranStateTableOffset", queueOffset)
	request.Int("commitLogOffset", int64(binary.BigEndian.Uint64(position[:])))
	request.Int("commitOrRollback", wire.TransactionCommit)
	request.Text("fromTransactionCheck", "false")
	request.Bytes("msgId", uniqueID)
	request.Bytes("transactionId", uniqueID)
	c.waiting = request.End(nil)
	return nil
}

func (c *commits) flush(to *conn) error {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	c.waiting, c.writing = c.writing[:0], c.waiting
	c.mu.Unlock()
	if len(c.writing) == 0 {
		return nil
	}
	return to.write(c.writing)
}
