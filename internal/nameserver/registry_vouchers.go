package nameserver

import (
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	// A broker that answers nothing for verdictPatience is passed over from then on, until it offers again.
	verdictPatience = time.Second
	// So is one that answers others, and leaves a question for this many times as long.
	busyPatiences = 5
	// allVerdicts is within the 3 s that a client waits.
	allVerdicts = 2500 * time.Millisecond
)

// vouchers are the brokers that check a registry's clients, so that no secret need leave them.
type vouchers struct {
	mu      sync.Mutex
	all     []*voucher
	hasCome bool
	asked   int32
}

type voucher struct {
	group string
	conn  *transport.Conn
	// waiting is under the mutex of vouchers.
	waiting map[int32]chan verdict
	gone    chan struct{}
	heard   atomic.Uint64
}

func (vs *vouchers) add(group string, conn *transport.Conn) *voucher {
	v := &voucher{group: group, conn: conn, waiting: map[int32]chan verdict{}, gone: make(chan struct{})}
	vs.mu.Lock()
	defer vs.mu.Unlock()
	vs.all, vs.hasCome = append(vs.all, v), true
	return v
}

func (vs *vouchers) remove(v *voucher) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	vs.all = slices.DeleteFunc(slices.Clone(vs.all), func(other *voucher) bool { return other == v })
	close(v.gone)
}

func (vs *vouchers) anyHasCome() bool {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	return vs.hasCome
}

// ask goes from group to group until one allows the request, since each has its own accounts.
func (vs *vouchers) ask(q question, began time.Time) (last verdict, err error) {
	body, err := json.Marshal(q)
	if err != nil {
		return last, err
	}
	vs.mu.Lock()
	all := vs.all
	vs.mu.Unlock()
	refused := map[string]bool{}
	for _, v := range all {
		if refused[v.group] || time.Since(began) > allVerdicts-verdictPatience {
			continue
		}
		if said, answered := vs.askOne(v, body); answered && said.Refusal == "" {
			return said, nil
		} else if answered {
			last, refused[v.group] = said, true
		}
	}
	if len(refused) == 0 {
		return last, errNobodyVouches
	}
	return last, nil
}

func (vs *vouchers) askOne(v *voucher, body []byte) (said verdict, answered bool) {
	answer := make(chan verdict, 1)
	vs.mu.Lock()
	vs.asked++
	opaque := vs.asked
	v.waiting[opaque] = answer
	vs.mu.Unlock()
	defer vs.take(v, opaque)

	v.conn.Send(func(dst []byte) []byte {
		e := wire.Begin(dst, wire.Header{Encoding: wire.Binary, Code: wire.Vouch, Opaque: opaque})
		return e.End(body)
	})
	for range busyPatiences {
		heard := v.heard.Load()
		select {
		case said = <-answer:
			return said, true
		case <-v.gone:
			return said, false
		case <-time.After(verdictPatience):
		}
		if v.heard.Load() == heard {
			break
		}
	}
	v.conn.Close()
	return said, false
}

func (vs *vouchers) take(v *voucher, opaque int32) chan verdict {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	defer delete(v.waiting, opaque)
	return v.waiting[opaque]
}

func (vs *vouchers) hear(v *voucher, reply *wire.Frame) {
	v.heard.Add(1)
	var said verdict
	if reply.Code != wire.Success || json.Unmarshal(reply.Body, &said) != nil {
		said = verdict{Refusal: "a broker could not check the request: " + reply.Remark}
	}
	if waiter := vs.take(v, reply.Opaque); waiter != nil {
		waiter <- said
	}
}
