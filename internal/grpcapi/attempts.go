package grpcapi

import (
	"context"
	"sync"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/message"
)

// attempt is a send that has not been answered.
type attempt struct {
	ctx   context.Context
	ended sync.WaitGroup

	broker.Send
	receipt broker.Receipt
	only    [1]message.Message // Room for the usual number of messages.
}

// attempts are a client's, by message id. A retry finds the one before it here.
type attempts struct {
	mu     sync.Mutex
	latest map[string]*attempt
}

// begin must be followed by end.
func (all *attempts) begin(id string, a *attempt) (earlier *attempt) {
	a.ended.Add(1)
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.latest == nil {
		all.latest = map[string]*attempt{}
	}
	earlier, all.latest[id] = all.latest[id], a
	return earlier
}

func (all *attempts) end(id string, a *attempt) {
	defer a.ended.Done()
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.latest[id] == a {
		delete(all.latest, id)
	}
}
