package remoting

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/dispatch"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// propertyReceipt has eight fields: first offset, time of delivery, invisible time, revive
// queue, retry marker, broker, queue and offset. Clients rebuild it from replies, and
// keep the revive queue whatever it is. So that carries the receipt's seal.
const propertyReceipt = "POP_CK"

// clampedMilliseconds cannot overflow, and leaves what is out of range out of range.
func clampedMilliseconds(ms int64) time.Duration {
	return time.Duration(min(max(ms, -1), 2*dispatch.MaxInvisible.Milliseconds())) * time.Millisecond
}

// pop reads all queues whichever is named, since every consumer is assigned all.
func (s *session) pop(request *wire.Frame) error {
	args := request.Args()
	r := &dispatch.Receive{
		Group: args.Text("consumerGroup"), Topic: args.Text("topic"), Classic: true, Host: s.host, Ordered: args.Bool("order"),
		Origin:     broker.Origin{ClientID: s.popClient(), Address: s.conn.Remote.String(), Release: release(request.Version)},
		Expression: expression(string(request.Field("expType")), string(request.Field("exp"))),
		Max:        int(args.Int32("maxMsgNums")), Invisible: clampedMilliseconds(args.Int64("invisibleTime")),
		Wait: min(clampedMilliseconds(args.OptionalInt64("pollTime")), maxHold),
	}
	if args.Int32("initMode") == 0 {
		r.Start = bookmark.StartFirst
	}
	if err := args.Err(); err != nil {
		return err
	}
	return s.inBackground(request.Header, r.Group, func(ctx context.Context) result { return s.receive(ctx, r) })
}

func (s *session) receive(ctx context.Context, r *dispatch.Receive) result {
	deliveries, err := s.broker.Dispatcher().Receive(ctx, r)
	if err != nil {
		return result{err: err}
	}
	reply := popReply{time: s.broker.Now(), invisible: r.Invisible.Milliseconds(), offsets: map[int32][]string{}}
	if len(deliveries) == 0 {
		return reply.with(wire.PollingTimeout)
	}
	// It may have waited since it was admitted.
	if err := s.broker.Accounts().Check(s.caller(), auth.OnGroup(auth.Subscribe, r.Group), auth.OnTopic(auth.Subscribe, r.Topic)); err != nil {
		s.broker.Dispatcher().Undeliver(r, deliveries)
		return result{err: err}
	}
	for _, d := range deliveries {
		reply.add(s, d)
	}
	if s.conn.Congested() || !s.conn.HasRoom(len(reply.body)) {
		s.broker.Dispatcher().Undeliver(r, deliveries)
		return (&popReply{}).with(wire.PollingFull)
	}
	return reply.with(wire.Success)
}

type popReply struct {
	time, invisible int64
	body            []byte
	// A client makes the receipt of a message that has no room for one from these.
	seal    int32
	offsets map[int32][]string
}

func (p *popReply) add(s *session, d dispatch.Delivery) {
	m, r := d.Message.Message(), d.Receipt
	m.Reconsumes = d.Attempt - 1
	receipt := fmt.Sprintf("%d %d %d %d 0 %s %d %d", r.Offset, p.time, p.invisible, r.Seal, s.broker.Name(), r.Queue, r.Offset)
	if with := m.Properties.With(propertyReceipt, receipt); len(with) <= message.MaxPropertiesSize {
		m.Properties = with
	} else {
		p.seal = r.Seal
	}
	p.offsets[r.Queue] = append(p.offsets[r.Queue], fmt.Sprint(r.Offset))
	start := len(p.body)
	stamp := message.Stamp{Topic: string(d.Message.Topic()), Queue: r.Queue, QueueOffset: r.Offset, Position: d.Message.Position(), StoreTime: d.Message.StoreTime()}
	p.body = message.SetStoreHost(message.Append(p.body, &m, &stamp), start, s.host)
	p.body = message.AddProperties(p.body, start, s.broker.Stamp())
}

// with has the four numbers that clients insist on, whatever the code.
func (p *popReply) with(code wire.Code) result {
	var firsts, all []string
	for _, queue := range slices.Sorted(maps.Keys(p.offsets)) {
		firsts = append(firsts, fmt.Sprintf("0 %d %s", queue, p.offsets[queue][0]))
		all = append(all, fmt.Sprintf("0 %d %s", queue, strings.Join(p.offsets[queue], ",")))
	}
	return result{Answer: transport.Answer{Code: code, Body: p.body, Fields: func(e *wire.Encoder) {
		addTerms(e, p.time, p.invisible, p.seal)
		e.Int("restNum", 0)
		if len(all) > 0 {
			e.Text("startOffsetInfo", strings.Join(firsts, ";"))
			e.Text("msgOffsetInfo", strings.Join(all, ";"))
		}
	}}}
}

func addTerms(e *wire.Encoder, time, invisible int64, seal int32) {
	e.Int("popTime", time)
	e.Int("invisibleTime", invisible)
	e.Int("reviveQid", int64(seal))
}
