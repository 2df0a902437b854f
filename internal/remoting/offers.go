package remoting

import (
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
)

const (
	offerLife = 3 * time.Second
	maxOffers = 1 << 16
)

// offers are for a lite-pull consumer, which never says where it wants to start.
// Told that its group has no offset, it asks for the queue's end at once if it wants
// "last". That one question is answered with the end as it was when the group
// subscribed, so nothing sent in between is skipped.
type offers struct {
	mu   sync.Mutex
	last map[broker.QueueName]offer
}

type offer struct {
	offset int64
	made   time.Time
}

func (o *offers) make(q broker.QueueName, offset int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last == nil || len(o.last) >= maxOffers {
		o.last = map[broker.QueueName]offer{}
	}
	o.last[q] = offer{offset, time.Now()}
}

// take ends the offer for a queue, and returns it if it still stood.
func (o *offers) take(q broker.QueueName) (offset int64, stood bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	last, made := o.last[q]
	delete(o.last, q)
	return last.offset, made && time.Since(last.made) < offerLife
}
