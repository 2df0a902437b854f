package server_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

const (
	ownRetries = "%RETRY%" + group

	stockWorkers, stockBuffer = 4, 100
	stockResetPause           = 10 * time.Second
)

// stock behaves as Apache's push consumers do where that bears on repeats and
// losses, and runs on fake time. test/clients has the real ones.
type stock struct {
	id      string
	tags    map[string]string // By topic.
	work    time.Duration     // For each message.
	fails   func(body string, retries int32) bool
	started int64

	rig     *rig
	ledger  *ledger
	gone    chan struct{}
	divide  chan struct{}
	workers chan struct{}
	running sync.WaitGroup

	mu     sync.Mutex
	conn   *conn
	queues map[stockQueue]*process
}

type stockQueue struct {
	topic  string
	number int
}

// process is a queue in a client's hands.
type process struct {
	stockQueue
	unfinished      map[int64]bool
	highest, commit int64
	dropped         bool
}

// ledger notes what listeners were given.
type ledger struct {
	mu      sync.Mutex
	entries []entry
}

type entry struct {
	member      *stock
	topic, body string
	retries     int32
}

func (l *ledger) all() []entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries)
}

func (l *ledger) counts() map[string]int {
	counts := map[string]int{}
	for _, e := range l.all() {
		counts[e.body]++
	}
	return counts
}

func (l *ledger) repeats() int { return len(l.all()) - len(l.counts()) }

func (l *ledger) join(r *rig, s *stock) *stock {
	if s.tags == nil {
		s.tags = map[string]string{topic: "*"}
	}
	time.Sleep(time.Millisecond)
	s.rig, s.ledger, s.started, s.queues = r, l, time.Now().UnixMilli(), map[stockQueue]*process{}
	s.gone, s.divide, s.workers = make(chan struct{}), make(chan struct{}, 1), make(chan struct{}, stockWorkers)
	s.connect()
	s.every(30*time.Second, nil, s.heartbeat)
	s.every(20*time.Second, s.divide, s.rebalance)
	s.every(5*time.Second, nil, s.persist)
	r.Cleanup(s.kill)
	return s
}

// connect also stands for a relay, which replays the heartbeat.
func (s *stock) connect() {
	c := s.rig.connect()
	s.mu.Lock()
	s.conn = c
	s.mu.Unlock()
	s.running.Go(func() { s.listen(c) })
	s.heartbeat()
}

func (s *stock) close() {
	s.persist()
	s.kill()
}

func (s *stock) kill() {
	if s.isGone() {
		return
	}
	close(s.gone)
	s.current().socket.Close()
	s.running.Wait()
}

func (s *stock) current() *conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.conn
}

func (s *stock) isGone() bool { return !s.sleep(0) }

func (s *stock) sleep(d time.Duration) bool {
	if d > 0 {
		select {
		case <-s.gone:
		case <-time.After(d):
		}
	}
	select {
	case <-s.gone:
		return false
	default:
		return true
	}
}

func (s *stock) every(period time.Duration, signal <-chan struct{}, do func()) {
	s.running.Go(func() {
		for {
			select {
			case <-s.gone:
				return
			case <-signal:
			case <-time.After(period):
			}
			do()
		}
	})
}

// call takes a millisecond on the way, and gives up as a client does.
func (s *stock) call(q request, timeout time.Duration) (frame, bool) {
	time.Sleep(time.Millisecond)
	c := s.current()
	if reply, err := c.tryStart(q); err == nil {
		select {
		case f := <-reply:
			return f, true
		case <-c.closed:
		case <-time.After(timeout):
		}
	}
	return frame{}, false
}

func (s *stock) about(code wire.Code, q stockQueue) request {
	return about(code).with("topic", q.topic).with("queueId", q.number)
}

func (s *stock) heartbeat() {
	subscriptions := []fields{{"topic": ownRetries, "subString": "*"}}
	for topic, tags := range s.tags {
		subscriptions = append(subscriptions, fields{"topic": topic, "subString": tags})
	}
	s.call(request{code: wire.Heartbeat, body: fields{"clientID": "client-" + s.id, "consumerDataSet": []fields{{
		"groupName": group, "consumeFromWhere": fromFirst, "subscriptionDataSet": subscriptions,
	}}}}, 3*time.Second)
}

func (s *stock) listen(c *conn) {
	for {
		select {
		case <-c.closed:
			return
		case f := <-c.pushed:
			switch {
			case f.IsReply():
			case f.Code == wire.NotifyConsumersChanged:
				s.rebalanceSoon()
			case f.Code == wire.GetConsumerRunningInfo:
				c.describe(f, s.started)
			case f.Code == wire.ResetConsumerOffsets:
				s.running.Go(func() { s.reset(f) })
			}
		}
	}
}

// describe answers the broker's question about a consumer.
func (c *conn) describe(question frame, started int64) {
	e := wire.Begin(nil, question.Reply(wire.Success, ""))
	_, _ = c.socket.Write(e.End(fmt.Appendf(nil, `{"mqTable":{{"queueId":0}:{}},"properties":{"PROP_CONSUMER_START_TIMESTAMP":"%d"}}`, started)))
}

func (s *stock) rebalanceSoon() {
	select {
	case s.divide <- struct{}{}:
	default:
	}
}

func (s *stock) rebalance() {
	for _, name := range append(slices.Sorted(maps.Keys(s.tags)), ownRetries) {
		f, answered := s.call(about(wire.GetConsumerList), 3*time.Second)
		var list struct{ ConsumerIDList []string }
		if !answered || json.Unmarshal(f.body, &list) != nil {
			continue
		}
		queues := 4
		if name == ownRetries {
			queues = 1
		}
		mine := shareOf("client-"+s.id, list.ConsumerIDList, queues)
		for number := range queues {
			if !slices.Contains(mine, number) {
				s.drop(stockQueue{name, number})
			}
		}
		for _, number := range mine {
			s.take(stockQueue{name, number})
		}
	}
}

// shareOf is the clients' default rule.
func shareOf(id string, ids []string, queues int) (mine []int) {
	next := 0
	ids = slices.Sorted(slices.Values(ids))
	for i := range ids {
		for range (queues + len(ids) - 1 - i) / len(ids) {
			if i == slices.Index(ids, id) {
				mine = append(mine, next)
			}
			next++
		}
	}
	return mine
}

func (s *stock) held() (processes []process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.queues {
		processes = append(processes, *p)
	}
	return processes
}

func (s *stock) persist() {
	for _, p := range s.held() {
		s.call(s.about(wire.UpdateConsumerOffset, p.stockQueue).with("commitOffset", p.commit), time.Second)
	}
}

func (s *stock) drop(q stockQueue) {
	s.mu.Lock()
	p := s.queues[q]
	if delete(s.queues, q); p != nil {
		p.dropped = true
	}
	s.mu.Unlock()
	if p != nil {
		s.call(s.about(wire.UpdateConsumerOffset, q).with("commitOffset", p.commit), time.Second)
	}
}

func (s *stock) take(q stockQueue) {
	if slices.ContainsFunc(s.held(), func(p process) bool { return p.stockQueue == q }) {
		return
	}
	if f, answered := s.call(s.about(wire.QueryConsumerOffset, q), 3*time.Second); answered && f.Code == wire.Success {
		p := &process{stockQueue: q, unfinished: map[int64]bool{}, commit: f.number("offset")}
		s.mu.Lock()
		s.queues[q] = p
		s.mu.Unlock()
		s.running.Go(func() { s.pullAll(p, f.number("offset")) })
	}
}

var resetEntry = regexp.MustCompile(`"queueId":(\d+),"topic":"[^"]+"}:(\d+)`)

func (s *stock) reset(order frame) {
	for _, match := range resetEntry.FindAllStringSubmatch(string(order.body), -1) {
		number, _ := strconv.Atoi(match[1])
		offset, _ := strconv.ParseInt(match[2], 10, 64)
		q := stockQueue{order.fields["topic"], number}
		s.mu.Lock()
		if p := s.queues[q]; p != nil {
			p.dropped = true
			s.running.Go(func() {
				s.sleep(stockResetPause)
				s.mu.Lock()
				p.commit = offset
				s.mu.Unlock()
				s.drop(q)
				s.rebalanceSoon()
			})
		}
		s.mu.Unlock()
	}
}
