package server_test

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

func (s *stock) pullAll(p *process, next int64) {
	for !s.isGone() {
		s.mu.Lock()
		dropped, commit, buffered := p.dropped, p.commit, len(p.unfinished)
		s.mu.Unlock()
		if dropped {
			return
		}
		if buffered > stockBuffer {
			s.sleep(50 * time.Millisecond)
			continue
		}
		q := s.about(wire.PullMessage, p.stockQueue).with("queueOffset", next).with("maxMsgNums", 32).with("suspendTimeoutMillis", 15_000)
		f, answered := s.call(q.with("sysFlag", wire.PullMayWait|min(commit, wire.PullCommitsOffset)).with("commitOffset", commit), 30*time.Second)
		if !answered || !slices.Contains([]wire.Code{wire.Success, wire.PullNotFound, wire.PullRetryImmediately}, f.Code) {
			s.sleep(3 * time.Second)
			continue
		}
		next = f.number("nextBeginOffset")
		s.mu.Lock()
		if f.Code != wire.Success && len(p.unfinished) == 0 && !p.dropped {
			p.commit = max(p.commit, next)
		}
		for _, m := range f.messages() {
			if s.checksTag(p, m) {
				p.unfinished[m.QueueOffset()], p.highest = true, m.QueueOffset()
				s.running.Go(func() { s.handle(p, m) })
			}
		}
		s.mu.Unlock()
	}
}

// checksTag is the filter that clients apply again themselves.
func (s *stock) checksTag(p *process, m message.Stored) bool {
	return p.topic == ownRetries || s.wants(p.topic, string(m.Properties().Get("TAGS")))
}

func (s *stock) handle(p *process, m message.Stored) {
	s.workers <- struct{}{}
	defer func() { <-s.workers }()
	s.mu.Lock()
	dropped := p.dropped
	s.mu.Unlock()
	if dropped || s.isGone() {
		return
	}
	e := entry{s, p.topic, string(m.Body()), m.Message().Reconsumes}
	if p.topic == ownRetries {
		e.topic = string(m.Properties().Get("RETRY_TOPIC"))
	}
	if !s.sleep(s.work) {
		return
	}
	s.ledger.mu.Lock()
	s.ledger.entries = append(s.ledger.entries, e)
	s.ledger.mu.Unlock()
	if s.fails != nil && s.fails(e.body, e.retries) {
		for {
			f, answered := s.call(request{code: wire.SendBack, fields: fields{"group": group, "offset": m.Position()}}, 3*time.Second)
			if answered && f.Code == wire.Success {
				break
			}
			if !s.sleep(5 * time.Second) {
				return
			}
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if p.dropped {
		return // The result is thrown away.
	}
	delete(p.unfinished, m.QueueOffset())
	p.commit = max(p.commit, slices.Min(append(slices.Collect(maps.Keys(p.unfinished)), p.highest+1)))
}

func (s *stock) wants(topic, tag string) bool {
	tags, subscribes := s.tags[topic]
	return subscribes && (tags == "*" || slices.Contains(strings.Split(tags, "||"), tag))
}
