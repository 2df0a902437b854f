package main

import (
	"context"

	"github.com/apogeemq/apogee/test/clients/driver"
)

// SendTwice sends one message object twice, which keeps its id.
func (p *Producer) SendTwice(source driver.Message, receipts *[]driver.Receipt) error {
	message := toMessage(source)
	for range 2 {
		result, err := p.client.SendSync(context.Background(), message)
		if err != nil {
			return err
		}
		*receipts = append(*receipts, driver.Receipt{ID: result.MsgID, OffsetID: result.OffsetMsgID, Queue: result.MessageQueue.QueueId, Offset: result.QueueOffset})
	}
	return nil
}
