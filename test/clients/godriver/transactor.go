package main

import (
	"context"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/apogeemq/apogee/test/clients/driver"
)

// transactor is a transaction producer and its listener. Its inbox has the check-backs.
type transactor struct {
	inbox
	transactions rocketmq.TransactionProducer
	outcome      driver.Outcome // Of the send in progress, on whose goroutine the client asks for it.
	checkOutcome driver.Outcome
}

func openTransactor(config driver.Config) (*transactor, error) {
	t := &transactor{inbox: newInbox(), checkOutcome: config.CheckOutcome}
	var err error
	if t.transactions, err = rocketmq.NewTransactionProducer(t, producerOptions(config, config.Name+"-transactions")...); err != nil {
		return nil, err
	}
	return t, t.transactions.Start()
}

func (t *transactor) sendInTransactions(ctx context.Context, outcome driver.Outcome, messages []*primitive.Message) ([]*primitive.SendResult, error) {
	t.outcome = outcome
	return sendEach(messages, func(m *primitive.Message) (*primitive.SendResult, error) {
		result, err := t.transactions.SendMessageInTransaction(ctx, m)
		if err != nil {
			return nil, err
		}
		return result.SendResult, nil
	})
}

func (t *transactor) ExecuteLocalTransaction(*primitive.Message) primitive.LocalTransactionState {
	return toState(t.outcome)
}

func (t *transactor) CheckLocalTransaction(half *primitive.MessageExt) primitive.LocalTransactionState {
	t.inbox <- toDeliveries([]*primitive.MessageExt{half})[0]
	return toState(t.checkOutcome)
}

func toState(outcome driver.Outcome) primitive.LocalTransactionState {
	switch outcome {
	case driver.Commit:
		return primitive.CommitMessageState
	case driver.Rollback:
		return primitive.RollbackMessageState
	default:
		return primitive.UnkonwnState
	}
}
