package group

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/sim/client"
	"github.com/apogeemq/apogee/internal/sim/tally"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	popGroup, popTopic    = "receivers", "received"
	popQueues, popKeys    = 2, 6
	popRetries            = 2
	popConsumers          = 4
	longestInvisible      = 1500 * time.Millisecond
	popPatience, popPause = 3 * time.Second, 120 * time.Millisecond
)

// TestPerMessageFaults gives every other seed to an ordered group.
func TestPerMessageFaults(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+(*seedCount+1)/2; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			cryptotest.SetGlobalRandom(t, seed)
			inWorld(t, seed, endless, func(w *world) { receiveThroughFaults(w, seed%2 == 0) })
		})
	}
}

func receiveThroughFaults(w *world, ordered bool) {
	model := &popModel{fates: map[int64]*fate{}}
	n := nemesis{world: w, longestJump: 2 * time.Millisecond}
	n.workThrough(popPause, func(roaming client.Roaming, target client.Target, rng *rand.Rand) error {
		var actors sync.WaitGroup
		for i := range popConsumers + 1 {
			a := &popActor{world: w, model: model, dial: target.Dial, rng: rand.New(rand.NewPCG(rng.Uint64(), 0)), members: roaming.Members}
			if i == 0 {
				a.setUp(ordered)
			}
			actors.Go(func() { a.work(roaming.Done, i == 0) })
		}
		actors.Wait()
		return nil
	})
	last := &popActor{world: w, model: model, dial: w.Dial, rng: w.ownRNG(), members: func() []netip.AddrPort { return []netip.AddrPort{w.Broker} }}
	defer last.hangUp()
	time.Sleep(longestInvisible)
	for last.receive(time.Minute, time.Second); len(last.held) > 0; last.receive(time.Minute, time.Second) {
		for _, h := range last.held {
			last.use(h, true)
		}
		last.held = nil
	}
	last.judge(ordered)
	w.conclude()
}

// popActor is a producer or a consumer that takes any member, and another after each failure.
type popActor struct {
	*world
	model   *popModel
	dial    func(netip.AddrPort) (net.Conn, error)
	members func() []netip.AddrPort
	rng     *rand.Rand

	conn   net.Conn
	stream *wire.Stream
	held   []heldMessage
}

type heldMessage struct {
	message.Stored
	*grant
}

func (a *popActor) hangUp() {
	if a.conn != nil {
		a.conn.Close()
		a.conn = nil
	}
}

// call returns nil if there is no answer. Fields are names and values.
func (a *popActor) call(code wire.Code, body []byte, fields ...any) (reply *wire.Frame, during interval) {
	during.began = time.Now()
	if a.conn == nil {
		members := a.members()
		conn, err := a.dial(members[a.rng.IntN(len(members))])
		if err != nil {
			return nil, during
		}
		a.conn, a.stream = conn, new(wire.Stream)
	}
	e := wire.Begin(nil, wire.Header{Code: code, Version: wire.Version})
	for i := 0; i < len(fields); i += 2 {
		e.Text(fields[i].(string), fmt.Sprint(fields[i+1]))
	}
	err := a.conn.SetDeadline(time.Now().Add(popPatience))
	if err == nil {
		_, err = a.conn.Write(e.End(body))
	}
	for reply = new(wire.Frame); err == nil && !reply.IsReply(); {
		err = a.stream.Read(a.conn, reply)
	}
	if during.ended = time.Now(); err != nil || reply.Code == wire.ServiceNotAvailable {
		a.hangUp()
		return nil, during
	}
	return reply, during
}

func (a *popActor) setUp(ordered bool) {
	settings, _ := json.Marshal(map[string]any{"groupName": popGroup, "consumeEnable": true, "retryMaxTimes": popRetries, "consumeMessageOrderly": ordered})
	for reply := (*wire.Frame)(nil); reply == nil; time.Sleep(popPause) {
		if reply, _ = a.call(wire.UpdateGroup, settings); reply != nil && reply.Code != wire.Success {
			a.Errorf("making the group: %s", reply.Remark)
		}
	}
}

func (a *popActor) work(done <-chan struct{}, produces bool) {
	defer a.hangUp()
	for {
		select {
		case <-done:
			return
		case <-time.After(time.Duration(a.rng.Int64N(int64(popPause)))):
		}
		switch choice := a.rng.IntN(10); {
		case produces:
			key := a.rng.IntN(popKeys)
			properties := message.Properties{}.With(message.PropertyOrderingKey, fmt.Sprint(key))
			a.call(wire.SendMessageV2, []byte("body"), "a", "senders", "b", popTopic, "e", key%popQueues, "f", 0, "g", 1, "h", 0, "i", string(properties))
		case choice < 3 || len(a.held) == 0:
			a.receive(a.someTime(), 200*time.Millisecond)
		default:
			// Some receipts stay in hand after their use, to be used when they are stale.
			at := max(len(a.held)-1-a.rng.IntN(4), 0)
			h := a.held[at]
			if a.rng.IntN(4) > 0 {
				a.held = append(a.held[:at], a.held[at+1:]...)
			}
			a.use(h, choice < 8)
		}
	}
}

func (a *popActor) someTime() time.Duration {
	return time.Duration(1+a.rng.Int64N(longestInvisible.Milliseconds())) * time.Millisecond
}

func messagesIn(reply *wire.Frame) (messages []message.Stored) {
	for m, rest, err := message.Cut(append([]byte(nil), reply.Body...)); err == nil; m, rest, err = message.Cut(rest) {
		messages = append(messages, m)
	}
	return messages
}

func (a *popActor) receive(invisible, wait time.Duration) {
	reply, during := a.call(wire.Pop, nil, "consumerGroup", popGroup, "topic", popTopic, "maxMsgNums", 1+a.rng.IntN(6), "initMode", 0,
		"invisibleTime", invisible.Milliseconds(), "pollTime", wait.Milliseconds())
	if reply == nil {
		return
	}
	if reply.Code != wire.Success && reply.Code != wire.PollingTimeout {
		a.Errorf("a receive got code %d: %s", reply.Code, reply.Remark)
	}
	for _, m := range messagesIn(reply) {
		g := &grant{interval: during, attempt: m.Message().Reconsumes + 1, seal: strings.Fields(string(m.Properties().Get("POP_CK")))[3], invisible: invisible}
		a.held = append(a.held, heldMessage{m, a.model.granted(m.Position(), g)})
		tally.Add("messages received", 1)
	}
}

func (a *popActor) use(h heldMessage, acks bool) {
	c, code := claim{acks: acks, invisible: a.someTime()}, wire.ChangeInvisible
	if acks {
		code = wire.Ack
	}
	var reply *wire.Frame
	reply, c.interval = a.call(code, nil, "consumerGroup", popGroup, "topic", popTopic, "queueId", h.Queue(), "offset", h.QueueOffset(),
		"extraInfo", "0 0 0 "+h.seal+" 0 broker-a 0 0", "invisibleTime", c.invisible.Milliseconds())
	if !acks && h.attempt > popRetries {
		c.invisible = 0 // After its last attempt it may become a dead letter at once.
	}
	switch {
	case reply == nil:
		tally.Add("claims in doubt", 1)
	case reply.Code == wire.ReceiptRefused:
		c.outcome = refused
		tally.Add("receipts refused", 1)
	case reply.Code != wire.Success:
		a.Errorf("a claim got code %d: %s", reply.Code, reply.Remark)
	default:
		if c.outcome = accepted; !acks {
			g := &grant{interval: c.interval, attempt: h.attempt, seal: string(reply.Field("reviveQid")), invisible: c.invisible}
			a.held = append(a.held, heldMessage{h.Stored, a.model.granted(h.Position(), g)})
		}
	}
	h.claims = append(h.claims, c)
}

func (a *popActor) pullAll(topic string, queue int) (all []message.Stored) {
	for {
		reply, _ := a.call(wire.PullMessage, nil, "consumerGroup", "auditors", "topic", topic, "queueId", queue, "queueOffset", len(all),
			"maxMsgNums", 1000, "sysFlag", wire.PullHasSubscription, "subscription", "*")
		if reply == nil {
			a.Fatal("a pull was not answered")
		}
		if reply.Code != wire.Success {
			return all
		}
		all = append(all, messagesIn(reply)...)
	}
}

func (a *popActor) judge(ordered bool) {
	for _, letter := range a.pullAll("%DLQ%"+popGroup, 0) {
		a.model.fateOf(letter.Message().Parent).deadLetters++
		tally.Add("dead letters after receives", 1)
	}
	stored := 0
	for queue := range popQueues {
		ahead := map[string]*fate{}
		for _, m := range a.pullAll(popTopic, queue) {
			f, key := a.model.fateOf(m.Position()), string(m.Properties().Get(message.PropertyOrderingKey))
			what := fmt.Sprintf("offset %d of queue %d, of message group %s, with this story:%v", m.QueueOffset(), queue, key, f)
			if a.must(what, f.check(popRetries+1)); ordered && ahead[key] != nil {
				a.must(what, ahead[key].checkOrder(f))
			}
			ahead[key] = f
			stored++
		}
	}
	if stored < 5 || stored != len(a.model.fates) {
		a.Fatalf("the topic has %d messages, and the model knows of %d", stored, len(a.model.fates))
	}
}
