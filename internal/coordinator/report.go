package coordinator

import (
	"maps"
	"slices"

	"github.com/apogeemq/apogee/internal/rebalance"
	"github.com/apogeemq/apogee/internal/store"
)

// Report is a group as operators see it. It has no ProtocolType unless a Kafka client has been its member.
type Report struct {
	rebalance.Header
	Members    []rebalance.Member
	Departures []rebalance.Departure
}

// Report describes a group. What it says may not be durable yet.
func (c *Coordinator) Report(name string) (Report, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.groups[name]; g != nil {
		return Report{g.Header(), g.Members(), g.Departures()}, nil
	}
	header, err := c.savedHeader(name)
	return Report{Header: header}, err
}

// Header is Report without the members.
func (c *Coordinator) Header(name string) (rebalance.Header, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.groups[name]; g != nil {
		return g.Header(), nil
	}
	return c.savedHeader(name)
}

// savedHeader is for a group without members, whose row may say that newcomers were gathering.
func (c *Coordinator) savedHeader(name string) (rebalance.Header, error) {
	saved, _, err := headers.Get(c.store, store.KafkaGroupKey(name))
	return rebalance.Header{State: rebalance.Empty, Generation: saved.Generation, ProtocolType: saved.ProtocolType}, err
}

// Count returns how many members a group has.
func (c *Coordinator) Count(name string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.groups[name]; g != nil {
		return g.Len()
	}
	return 0
}

// IsActive reports whether a group has members or lately had.
func (c *Coordinator) IsActive(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.groups[name] != nil
}

// Names returns the groups that have members or lately had, in no order.
func (c *Coordinator) Names() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.groups))
}

// Subscription returns the topics that a member wants, if it is an ordinary consumer.
func (r *Report) Subscription(m *rebalance.Member) []string {
	if r.ProtocolType != rebalance.Consumers {
		return nil
	}
	return rebalance.Subscription(m.Protocols[0].Metadata)
}

// Partitions returns, by topic, those that a member was last assigned, if it is an ordinary consumer.
func (r *Report) Partitions(m *rebalance.Member) map[string][]int32 {
	if r.ProtocolType != rebalance.Consumers {
		return nil
	}
	return maps.Collect(rebalance.Partitions(m.Assignment))
}
