package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/remoting"
)

// Catalog is the topics and groups of a cluster's applications.
type Catalog struct {
	// Brokers are the names of RocketMQ's broker groups.
	Brokers []string
	topics  map[string]*topic
	groups  map[string]*group
}

// topic is what all masters together have of one.
type topic struct {
	queues                      int32
	readable, writable, ordered bool
	// obstacle says why Apogee cannot have it.
	obstacle error
}

type group struct {
	broker.GroupConfig
	// from is the master whose settings count, if the masters disagree.
	from      string
	disagreed bool
	// reads has the topics in which it has an offset.
	reads map[string]bool
}

// Catalog reads the topics and groups of all masters.
func (s *Source) Catalog(ctx context.Context) (*Catalog, error) {
	c := &Catalog{topics: map[string]*topic{}, groups: map[string]*group{}}
	return c, s.eachMaster(ctx, c.add)
}

func (c *Catalog) add(m *master) error {
	groups, err := m.groups()
	if err != nil {
		return err
	}
	c.Brokers = append(c.Brokers, m.name)
	for name, spelt := range groups {
		if !isSystemGroup(name) {
			c.addGroup(m.name, name, spelt.Config())
		}
	}
	for name, spelt := range m.topics {
		if !m.isForApplications(name) {
			continue
		}
		c.addTopic(name, spelt)
		for reader := range m.offsets[name] {
			// RocketMQ keeps the offsets of a group that was deleted.
			if _, exists := groups[reader]; exists && c.groups[reader] != nil {
				c.groups[reader].reads[name] = true
			}
		}
	}
	return nil
}

func (c *Catalog) addTopic(name string, spelt remoting.TopicConfig) {
	if c.topics[name] == nil {
		c.topics[name] = &topic{}
	}
	t := c.topics[name]
	config, err := spelt.Config()
	if kind := spelt.Attributes["message.type"]; kind == "PRIORITY" || kind == "LITE" {
		err = fmt.Errorf("there are no %s topics in Apogee", kind)
	}
	t.queues += max(config.ReadQueues, config.WriteQueues)
	t.readable, t.writable, t.ordered = t.readable || config.Readable, t.writable || config.Writable, t.ordered || config.Ordered
	t.obstacle = cmp.Or(t.obstacle, err)
}

// addGroup prefers chosen settings, since a master gives its defaults to a group that it first meets.
func (c *Catalog) addGroup(from, name string, config broker.GroupConfig) {
	config.Name = name
	switch g := c.groups[name]; {
	case g == nil:
		c.groups[name] = &group{GroupConfig: config, from: from, reads: map[string]bool{}}
	case isDefault(g.GroupConfig):
		g.GroupConfig, g.from = config, from
	case !isDefault(config) && !sameGroup(config, g.GroupConfig):
		g.disagreed = true
	}
}

func isDefault(g broker.GroupConfig) bool { return sameGroup(g, broker.DefaultGroup(g.Name)) }

func sameGroup(a, b broker.GroupConfig) bool {
	return a.MayConsume == b.MayConsume && a.MayBroadcast == b.MayBroadcast && a.Ordered == b.Ordered &&
		a.MaxRetries == b.MaxRetries && slices.Equal(a.RetryDelays, b.RetryDelays)
}

// MarkOrdered is for topics whose producers choose queues by key, which RocketMQ need not know.
func (c *Catalog) MarkOrdered(names []string) (err error) {
	for _, name := range names {
		if t := c.topics[name]; t != nil {
			t.ordered = true
		} else {
			err = errors.Join(err, fmt.Errorf("--ordered names %s, and RocketMQ has no such topic", name))
		}
	}
	return err
}

func sortedNames[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }
