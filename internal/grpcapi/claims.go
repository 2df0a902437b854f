package grpcapi

import (
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/dispatch"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/pop"
)

func (c *call) claim(handle string) (dispatch.Claim, error) {
	receipt, err := pop.ParseReceipt(handle)
	return dispatch.Claim{Group: c.group, Topic: c.topic, ClientID: c.client.origin.ClientID, Receipt: receipt}, err
}

// outcomeOf waits. Push consumers repeat a claim for ever unless its handle is called
// invalid, and that of a deleted topic is.
func outcomeOf(s dispatch.Settled) error {
	return recode(s.Wait(), broker.ErrNoTopic, pb.Code_INVALID_RECEIPT_HANDLE)
}

func (c *call) ack(r *pb.AckMessageRequest) error {
	if len(r.Entries) == 0 {
		return refuse(pb.Code_BAD_REQUEST, "the request names no message to acknowledge")
	}
	settled := make([]dispatch.Settled, len(r.Entries))
	for i, entry := range r.Entries {
		if claim, err := c.claim(entry.ReceiptHandle); err != nil {
			settled[i].Err = err
		} else {
			settled[i] = c.Broker.Dispatcher().Ack(claim)
		}
	}
	reply := &pb.AckMessageResponse{Entries: make([]*pb.AckMessageResultEntry, len(r.Entries))}
	for i, entry := range r.Entries {
		status := c.status(outcomeOf(settled[i]))
		reply.Entries[i] = &pb.AckMessageResultEntry{MessageId: entry.MessageId, ReceiptHandle: entry.ReceiptHandle, Status: status}
		if i == 0 {
			reply.Status = status
		} else if status.Code != reply.Status.Code {
			reply.Status = &pb.Status{Code: pb.Code_MULTIPLE_RESULTS, Message: "the outcomes differ; see each entry's"}
		}
	}
	return c.reply(reply)
}

func (c *call) changeInvisible(r *pb.ChangeInvisibleDurationRequest) error {
	invisible, err := invisibleTime(r.InvisibleDuration, 0)
	if err != nil {
		return err
	}
	claim, err := c.claim(r.ReceiptHandle)
	if err != nil {
		return err
	}
	settled := c.Broker.Dispatcher().ChangeInvisible(claim, invisible)
	if err := outcomeOf(settled); err != nil {
		return err
	}
	return c.reply(&pb.ChangeInvisibleDurationResponse{Status: statusOK, ReceiptHandle: settled.Receipt.String()})
}

// deadLetter says OK, with the cause, to a receipt that is well formed but no longer
// counts. After any other code a push consumer repeats the call each second for ever.
func (c *call) deadLetter(r *pb.ForwardMessageToDeadLetterQueueRequest) error {
	claim, err := c.claim(r.ReceiptHandle)
	if err != nil {
		return err
	}
	status := c.status(outcomeOf(c.Broker.Dispatcher().DeadLetter(claim, c.conn.host)))
	if status.Code == pb.Code_INVALID_RECEIPT_HANDLE {
		status = &pb.Status{Code: pb.Code_OK, Message: "nothing was changed: " + status.Message}
	}
	return c.reply(&pb.ForwardMessageToDeadLetterQueueResponse{Status: status})
}
