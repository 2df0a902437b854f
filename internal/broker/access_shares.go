package broker

import (
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/share"
)

// recountAfter keeps an account that is refused again and again from holding up the draft.
const recountAfter = 5 * time.Second

// stock is something of which a broker has only so many.
type stock struct {
	name  string
	limit int
}

var (
	topicStock = stock{"topics", 100_000}
	queueStock = stock{"queues", 500_000}
	groupStock = stock{"groups", 100_000}
)

// shares count what lies in each account's namespace, and under no name all that lies in
// none. They are needed only once a stock runs low. The draft's lock guards them.
type shares struct {
	counted time.Time
	held    map[holding]int
}

type holding struct {
	stock stock
	owner string
}

// claim says why the owner of a topic's or group's name cannot have more, when all have total.
func (b *Broker) claim(s stock, name string, more, total int) error {
	if more <= 0 {
		return nil
	}
	if total+more > s.limit {
		b.Metrics().Refused(s.name)
		return fmt.Errorf("%w: a broker holds %d %s at most; delete some", ErrLimit, s.limit, s.name)
	}
	allows := func(held int) bool { return share.Allows(int64(held), int64(more), int64(total), int64(s.limit)) }
	accounts := b.Accounts()
	if accounts.Open() || allows(total) || auth.IsShared(name) {
		return nil
	}
	own := holding{s, accounts.OwnerOf(name)}
	if b.recount(); !allows(b.shares.held[own]) {
		b.Metrics().Refused("account-" + s.name)
		return fmt.Errorf("%w: this account has its share of the %d %s that a broker holds; delete some", ErrLimit, s.limit, s.name)
	}
	b.shares.held[own] += more
	return nil
}

func (b *Broker) recount() {
	if b.shares.held != nil && time.Since(b.shares.counted) < recountAfter {
		return
	}
	held, accounts := map[holding]int{}, b.Accounts()
	for _, name := range b.store.Topics() {
		if t := b.store.Topic(name); t != nil {
			owner := accounts.OwnerOf(name)
			held[holding{topicStock, owner}]++
			held[holding{queueStock, owner}] += int(t.Queues)
		}
	}
	for _, g := range b.store.Groups() {
		held[holding{groupStock, accounts.OwnerOf(naming.RetryTopic(g.Name))}]++
	}
	b.shares = shares{time.Now(), held}
}

func (b *Broker) sharerOf(group string) string { return b.Accounts().SharerOf(group) }
