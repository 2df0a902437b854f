package bench

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"sync"

	"github.com/apogeemq/apogee/internal/wire"
)

// Transact sends half messages as Send does, and commits each on its reply. A
// commit gets no answer, so the result counts the messages that reached their
// queues, over the time until the last did. Its latency is that of a half
// message. It answers no check-back. Nobody else may be sending to the topic.
func (t *Topic) Transact(ctx context.Context, config SendConfig) (Result, error) {
	if err := config.ValidateSingly(); err != nil {
		return Result{}, err
	}
	content := newContent(config.BodySize, 1)
	content.transactional = true
	return t.Arrivals(ctx, 0, func() (Result, error) { return t.send(ctx, config, content, nil) })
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
