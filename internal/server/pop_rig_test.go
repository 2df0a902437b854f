package server_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/dispatch"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/server"
)

const invisibleFor = 10 * time.Second

// receiver consumes message by message, through the calls that front ends make.
type receiver struct {
	*rig
	ask dispatch.Receive
}

func (r *rig) receiver(id string) *receiver {
	return &receiver{r, dispatch.Receive{
		Group: group, Topic: topic, Origin: broker.Origin{ClientID: id}, Expression: filter.Expression{Language: filter.Tags, Text: "*"},
		Max: dispatch.MaxReceive, Invisible: invisibleFor,
	}}
}

func (r *rig) pushReceiver(id string) *receiver {
	c := r.receiver(id)
	c.ask.Renew = true
	return c
}

func (r *rig) popBroker() *broker.Broker { return server.RunningBroker(r.Server) }

func (r *rig) logged(commit *broker.Commit, err error) {
	r.Helper()
	equal(r, "error", errors.Join(err, commit.Wait()), nil)
}

func (r *rig) setGroup(change func(*broker.GroupConfig)) {
	r.Helper()
	config := broker.DefaultGroup(group)
	change(&config)
	r.logged(r.popBroker().PutGroup(config))
}

// sendAll sends each word. Its first letter is its tag and its message group.
func (r *rig) sendAll(words string) {
	r.Helper()
	c := r.connect()
	for word := range strings.FieldsSeq(words) {
		c.do(send(word, message.PropertyTag, word[:1], message.PropertyOrderingKey, word[:1]))
	}
}

type deliveries map[string]dispatch.Delivery

// gets expects just these bodies, sorted, each with its attempt after a # unless that is the first.
func (c *receiver) gets(want string) deliveries {
	c.Helper()
	got, err := c.popBroker().Dispatcher().Receive(c.Context(), &c.ask)
	equal(c, "error", err, nil)
	byBody, words := deliveries{}, []string{}
	for _, d := range got {
		word := string(d.Message.Body())
		if byBody[word] = d; d.Attempt != 1 {
			word += fmt.Sprint("#", d.Attempt)
		}
		words = append(words, word)
	}
	slices.Sort(words)
	equal(c, "received by "+c.ask.ClientID, strings.Join(words, " "), want)
	return byBody
}

func (c *receiver) claim(d dispatch.Delivery) dispatch.Claim {
	return dispatch.Claim{Group: c.ask.Group, Topic: c.ask.Topic, ClientID: c.ask.ClientID, Receipt: d.Receipt}
}

func (c *receiver) acks(all ...dispatch.Delivery) {
	c.Helper()
	for _, d := range all {
		equal(c, "outcome of the acknowledgement", c.popBroker().Dispatcher().Ack(c.claim(d)).Wait(), nil)
	}
}

// finishes is gets, and acknowledges them all.
func (c *receiver) finishes(want string) {
	c.Helper()
	for _, d := range c.gets(want) {
		c.acks(d)
	}
}

func (c *receiver) postpones(d dispatch.Delivery, by time.Duration) dispatch.Delivery {
	c.Helper()
	outcome := c.popBroker().Dispatcher().ChangeInvisible(c.claim(d), by)
	equal(c, "outcome of the change", outcome.Wait(), nil)
	d.Receipt = outcome.Receipt
	return d
}

// isRefused tries a receipt in every way.
func (c *receiver) isRefused(d dispatch.Delivery, cause string) {
	c.Helper()
	b, claim := c.popBroker().Dispatcher(), c.claim(d)
	for _, outcome := range []dispatch.Settled{b.Ack(claim), b.ChangeInvisible(claim, 0), b.DeadLetter(claim, c.ask.Host)} {
		if err := outcome.Wait(); !errors.Is(err, pop.ErrReceipt) || !strings.Contains(err.Error(), cause) {
			c.Fatalf("got %v, want a refused receipt and %q", err, cause)
		}
	}
}

// standsAt expects the group's lag, and how much of it is in flight, retrying and waiting.
func (r *rig) standsAt(want ...int64) {
	r.Helper()
	lags, err := r.popBroker().Lag(group)
	equal(r, "error", err, nil)
	got := make([]int64, 4)
	for _, l := range lags {
		got[0], got[1], got[2], got[3] = got[0]+l.Behind(), got[1]+l.InFlight, got[2]+l.Retrying, got[3]+l.Waiting
	}
	equal(r, "lag, in flight, retrying and waiting", fmt.Sprint(got), fmt.Sprint(want))
}

func (r *rig) deadBodies() string {
	r.Helper()
	return (<-r.connect().start(pull(0).with("topic", "%DLQ%"+group).with("consumerGroup", "undertakers"))).bodies()
}
