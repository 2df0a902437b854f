package client

import (
	"context"
	"slices"
	"time"
)

// Hooks are called around sending and consuming, from many goroutines at once.
// Any may be nil. They must not block, nor keep a *Message after they return.
type Hooks struct {
	// BeforeSend runs once for each message, however many attempts follow. It may
	// change m, a copy whose ID is set and whose Properties map is its own and not
	// nil. AfterSend gets the context that it returns.
	BeforeSend func(ctx context.Context, m *Message) context.Context
	AfterSend  func(ctx context.Context, e SendEvent)

	// BeforeConsume returns the context for the handler and for AfterConsume.
	BeforeConsume func(ctx context.Context, group string, d *Delivery) context.Context
	AfterConsume  func(ctx context.Context, e ConsumeEvent)

	// AfterTransaction runs when an executor's or checker's outcome has been sent.
	AfterTransaction func(ctx context.Context, e TransactionEvent)
}

// SendEvent is the end of a send.
type SendEvent struct {
	Message *Message
	Receipt Receipt
	// Address is that of the broker that was tried last.
	Address string
	// Half marks the first step of a transaction.
	Half     bool
	Start    time.Time
	Attempts int
	Err      error

	region string // Empty if the broker wants no trace.
}

// ConsumeEvent is the end of a delivery's handling.
type ConsumeEvent struct {
	Group    string
	Delivery *Delivery
	Start    time.Time
	// Err is nil on success. It matches [context.DeadlineExceeded] if the handler
	// ran out of time.
	Err      error
	Panicked bool
}

// TransactionEvent is an outcome that was sent to a broker.
type TransactionEvent struct {
	Message *Message
	Address string
	Outcome Outcome
	// Checked is true if the broker asked, and false for the executor's outcome.
	Checked bool
	Err     error
}

type hookList []Hooks

func (l hookList) beforeSend(ctx context.Context, m *Message) context.Context {
	for _, h := range l {
		if h.BeforeSend != nil {
			ctx = h.BeforeSend(ctx, m)
		}
	}
	return ctx
}

func (l hookList) afterSend(ctx context.Context, e SendEvent) {
	for _, h := range slices.Backward(l) {
		if h.AfterSend != nil {
			h.AfterSend(ctx, e)
		}
	}
}

func (l hookList) beforeConsume(ctx context.Context, group string, d *Delivery) context.Context {
	for _, h := range l {
		if h.BeforeConsume != nil {
			ctx = h.BeforeConsume(ctx, group, d)
		}
	}
	return ctx
}

func (l hookList) afterConsume(ctx context.Context, e ConsumeEvent) {
	for _, h := range slices.Backward(l) {
		if h.AfterConsume != nil {
			h.AfterConsume(ctx, e)
		}
	}
}

func (l hookList) afterTransaction(ctx context.Context, e TransactionEvent) {
	for _, h := range slices.Backward(l) {
		if h.AfterTransaction != nil {
			h.AfterTransaction(ctx, e)
		}
	}
}
