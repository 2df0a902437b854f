package remoting

import (
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	maxInquiries = 1024
	// maxInquiryWait is past the time at which any client gives up.
	maxInquiryWait = 10 * time.Second
)

// inquiries are a session's questions about groups whose answers are not ready.
// They are few and brief, so each waits in a goroutine.
type inquiries struct {
	mu sync.Mutex
	// waiting has each one's signal to look again, and its group.
	waiting        map[chan struct{}]string
	ended, dropped bool
	running        sync.WaitGroup
}

// inquire answers a request with the first result that comes without a time to wait,
// unless that is nil: no answer is better than a wrong one.
// look is called again after that time, or when the group has changed.
func (s *session) inquire(request wire.Header, group string, look func(mustAnswer bool) (*result, time.Duration)) {
	request.Remark = ""
	again, admitted := s.inquiries.add(group)
	r, wait := look(!admitted)
	if wait == 0 {
		s.inquiries.remove(again)
		if r != nil && r.err != nil {
			s.refuse(request, r.err)
		} else if r != nil {
			s.conn.ReplyAfter(r.commit, func(dst []byte) []byte { return r.To(request, dst) })
		}
		return
	}
	deadline := time.Now().Add(maxInquiryWait)
	s.inquiries.running.Go(func() {
		defer s.inquiries.remove(again)
		for wait > 0 {
			select {
			case <-again:
			case <-time.After(wait):
			}
			if ended, dropped := s.inquiries.state(); dropped {
				r, wait = nil, 0
			} else {
				r, wait = look(ended || !time.Now().Before(deadline))
			}
		}
		if r != nil {
			s.answerLater(request)(*r)
		}
	})
}

func (q *inquiries) add(group string) (again chan struct{}, admitted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.ended || len(q.waiting) >= maxInquiries {
		return nil, false
	}
	if q.waiting == nil {
		q.waiting = map[chan struct{}]string{}
	}
	again = make(chan struct{}, 1)
	q.waiting[again] = group
	return again, true
}

func (q *inquiries) remove(again chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.waiting, again)
}

func (q *inquiries) state() (ended, dropped bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.ended, q.dropped
}

// wake signals the inquiries about the selected groups.
func (q *inquiries) wake(selects func(group string) bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for again, group := range q.waiting {
		if selects(group) {
			nap.Wake(again)
		}
	}
}

// end has all inquiries finish, with the best answer there is or with none, and waits for that.
func (q *inquiries) end(drop bool) {
	q.mu.Lock()
	q.ended, q.dropped = true, drop
	q.mu.Unlock()
	q.wake(func(string) bool { return true })
	q.running.Wait()
}
