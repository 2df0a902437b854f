package broker

import (
	"fmt"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/share"
)

const (
	// maxOpenInFeed bounds the unacknowledged messages of a group in a topic.
	maxOpenInFeed = 2_000_000
	// assuredOpen is what a group may have in a topic whatever the others have.
	assuredOpen = 1024
)

var openStock = stock{"unacknowledged", 8_000_000}

// sharerOf names the share that a group counts against. It is empty only without
// accounts: the groups outside all namespaces have one share together.
func (b *Broker) sharerOf(group string) string {
	if accounts := b.Accounts(); !accounts.Open() {
		return "%" + accounts.OwnerOf(naming.RetryTopic(group))
	}
	return ""
}

func (b *Broker) refusePopMember() error {
	b.Metrics().Refused("per-message-consumers")
	return fmt.Errorf("%w: a broker holds %d per-message consumers and subscriptions at most, fewer with long filters, and an account only its share; stop some", ErrLimit, pop.MaxMemberLoad)
}

// openCounts are the messages that were in leases at the last tick.
type openCounts struct {
	total int
	// bySharer is nil while even one that had them all might take more.
	bySharer map[string]int
}

func (c openCounts) allows(held int) bool {
	return share.Allows(int64(held), 1, int64(c.total), int64(openStock.limit))
}

func (b *Broker) countOpen(groups map[string]*popGroup) (c openCounts) {
	for _, g := range groups {
		c.total += g.open()
	}
	if !c.allows(c.total) && !b.Accounts().Open() {
		c.bySharer = map[string]int{}
		for name, g := range groups {
			c.bySharer[b.sharerOf(name)] += g.open()
		}
	}
	return c
}

func (g *popGroup) open() (open int) {
	for _, f := range g.feeds {
		open += f.Open()
	}
	return open
}

// openLimit returns the label of the limit that keeps new messages from a feed, if one does.
func (b *Broker) openLimit(f *feed) string {
	switch c := b.pops.open; {
	case f.Open() < assuredOpen:
	case f.Open() >= maxOpenInFeed || c.total >= openStock.limit:
		return openStock.name
	case c.bySharer != nil && !c.allows(c.bySharer[b.sharerOf(f.group.name)]):
		return "account-" + openStock.name
	}
	return ""
}
