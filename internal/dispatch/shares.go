package dispatch

import (
	"fmt"

	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/refusal"
	"github.com/apogeemq/apogee/internal/share"
)

const (
	// maxOpenInFeed bounds the unacknowledged messages of a group in a topic.
	maxOpenInFeed = 2_000_000
	// assuredOpen is what a group may have in a topic whatever the others have.
	assuredOpen = 1024
)

// maxOpen bounds those of all groups together. Accounts share it.
var maxOpen = 8_000_000

func (p *Dispatcher) refuseMember() error {
	p.config.Metrics.Refused("per-message-consumers")
	return fmt.Errorf("%w: a broker holds %d per-message consumers and subscriptions at most, fewer with long filters, and an account only its share; stop some", refusal.ErrLimit, pop.MaxMemberLoad)
}

// openCounts are the messages that were in leases at the last tick.
type openCounts struct {
	total int
	// bySharer is nil while even one that had them all might take more.
	bySharer map[string]int
}

func (c openCounts) allows(held int) bool {
	return share.Allows(int64(held), 1, int64(c.total), int64(maxOpen))
}

func (p *Dispatcher) countOpen(groups map[string]*consumerGroup) (c openCounts) {
	for _, g := range groups {
		c.total += g.open()
	}
	if !c.allows(c.total) {
		c.bySharer = map[string]int{}
		for name, g := range groups {
			if sharer := p.config.Sharer(name); sharer != "" {
				c.bySharer[sharer] += g.open()
			}
		}
	}
	return c
}

func (g *consumerGroup) open() (open int) {
	for _, f := range g.feeds {
		open += f.Open()
	}
	return open
}

// openLimit returns the label of the limit that keeps new messages from a feed, if one does.
func (p *Dispatcher) openLimit(f *feed) string {
	switch c := p.open; {
	case f.Open() < assuredOpen:
	case f.Open() >= maxOpenInFeed || c.total >= maxOpen:
		return "unacknowledged"
	case c.bySharer != nil && !c.allows(c.bySharer[p.config.Sharer(f.group.name)]):
		return "account-unacknowledged"
	}
	return ""
}
