package grpcapi

import (
	"strconv"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/wire"
)

// transactionID is the half message's position, which holds on every member and after a restart.
func transactionID(position int64) string { return strconv.FormatInt(position, 10) }

// outcomes leaves a transaction open for any other resolution.
var outcomes = map[pb.TransactionResolution]broker.Outcome{
	pb.TransactionResolution_COMMIT: broker.Committed, pb.TransactionResolution_ROLLBACK: broker.RolledBack,
}

func (c *call) endTransaction(r *pb.EndTransactionRequest) error {
	position, err := strconv.ParseUint(r.TransactionId, 10, 63)
	if err != nil {
		return refuse(pb.Code_INVALID_TRANSACTION_ID, "%.40q is no transaction id of this broker; pass the one from the send's result", r.TransactionId)
	}
	if err := c.Broker.Conclude(c.topic, r.MessageId, int64(position), outcomes[r.Resolution]); err != nil {
		return recode(err, broker.ErrNoMessage, pb.Code_INVALID_TRANSACTION_ID)
	}
	return c.reply(&pb.EndTransactionResponse{Status: statusOK})
}

// recall reaches any broker group, since clients send it to the address that they were given.
func (c *call) recall(r *pb.RecallMessageRequest) error {
	h, ok := wire.ParseRecallHandle(r.RecallHandle)
	if !ok || h.Topic != c.topic {
		return refuse(pb.Code_BAD_REQUEST, "the recall handle was not given out for topic %s; pass the one from the send's result", c.topic)
	}
	if h.Broker != c.Broker.Name() {
		return c.passOn(h.Broker, "RecallMessage", r, new(pb.RecallMessageResponse))
	}
	commit, err := c.Broker.Recall(h.Topic, h.UniqueID, h.Due)
	if err == nil {
		err = commit.Wait()
	}
	if err != nil {
		return err
	}
	return c.reply(&pb.RecallMessageResponse{Status: statusOK, MessageId: text(h.UniqueID)})
}
