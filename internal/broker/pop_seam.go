package broker

import (
	"cmp"
	"context"
	"net/netip"
	"time"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/store"
)

// The limits of per-message consumption.
const (
	MaxReceive   = 32
	MaxInvisible = 12 * time.Hour
)

// PopReceipt names one delivery of one message.
type PopReceipt = pop.Receipt

// ErrReceipt marks a receipt that is malformed, stale or was never given out.
var ErrReceipt = pop.ErrReceipt

// ParseReceipt reads what PopReceipt.String wrote.
func ParseReceipt(handle string) (PopReceipt, error) { return pop.ParseReceipt(handle) }

type pops struct{}

// Receive asks for messages of a topic, from any of its queues.
type Receive struct {
	Group, Topic string
	Origin
	Expression filter.Expression
	Max        int
	Invisible  time.Duration
	Renew      bool
	AttemptID  string
	Wait       time.Duration
	Host       netip.AddrPort
}

// Delivery is a message that a consumer has been given.
type Delivery struct {
	Message message.Stored
	Receipt PopReceipt
	Attempt int32
}

// Claim is a consumer's word about a delivery.
type Claim struct {
	Group, Topic, ClientID string
	Receipt                PopReceipt
}

// Settled is the outcome of a claim.
type Settled struct {
	Commit  *Commit
	Err     error
	Receipt PopReceipt
}

// Wait returns the outcome once it is certain.
func (s Settled) Wait() error { return cmp.Or(s.Commit.Wait(), s.Err) }

// PopConsumer is what a client says about its place in a group.
type PopConsumer struct {
	Group string
	Origin
	Push   bool
	Topics []TopicSubscription
}

func (b *Broker) Receive(context.Context, *Receive) ([]Delivery, error) { return nil, ErrUnavailable }
func (b *Broker) Ack(Claim) Settled                                     { return Settled{Err: ErrUnavailable} }
func (b *Broker) ChangeInvisible(Claim, time.Duration) Settled          { return Settled{Err: ErrUnavailable} }
func (b *Broker) DeadLetter(Claim, netip.AddrPort) Settled              { return Settled{Err: ErrUnavailable} }
func (b *Broker) Undeliver(*Receive, []Delivery)                        {}
func (b *Broker) JoinPop(PopConsumer) (*Commit, error)                  { return nil, ErrUnavailable }
func (b *Broker) LeavePop(group, clientID string)                       {}
func (b *Broker) DisconnectPop(group, clientID string)                  {}
func (b *Broker) PopRetryDelays(group string) (config GroupConfig, delays []time.Duration) {
	return b.groupConfig(group), nil
}

func (b *Broker) tickPops() error { return nil }
func (b *Broker) popsCommitted(d *store.Draft, group string, t *store.DraftTopic, queue int32, offset int64) error {
	return nil
}
func (b *Broker) resetPops(d *store.Draft, group string, t *store.DraftTopic, queue int32, offset int64) error {
	return nil
}
func (b *Broker) skipPopped(group string, name QueueName, offset int64) (commit *Commit, popped bool, err error) {
	return nil, false, nil
}
func (b *Broker) deletePops(d *store.Draft, group string) error { return nil }
func (b *Broker) rescuePops(until int64) error                  { return nil }
