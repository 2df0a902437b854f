package coordinator

import (
	"errors"
	"time"

	"github.com/apogeemq/apogee/internal/rebalance"
	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// Each member has a row of its own, so that one's coming or going writes nothing of the others.
var (
	headers = store.KafkaTable[rebalance.Header]()
	members = store.KafkaTable[memberRow]()
	notes   = store.KafkaTable[note]()
)

type memberRow struct {
	Group string `json:"group"`
	rebalance.Member
}

// note is a commit's metadata. It counts only while the offset is the one that it
// came with, so whoever else moves the group need not know of it.
type note struct {
	Offset int64  `json:"offset"`
	Text   []byte `json:"text"`
}

// load reads the groups that have members, if this is the first change of an epoch to need them.
func (c *Coordinator) load(d *store.Draft) error {
	if c.loaded {
		return nil
	}
	c.groups, c.held, c.total, c.seats = map[string]*group{}, map[string]int{}, 0, newSeats()
	saved := map[string][]rebalance.Member{}
	err := members.Each(c.store, store.KafkaMembers(), func(_ state.Key, row memberRow) {
		saved[row.Group] = append(saved[row.Group], row.Member)
	})
	if err != nil {
		return err
	}
	for name, members := range saved {
		g, err := c.restore(d, name, members)
		if err != nil {
			return err
		}
		for i := range members {
			c.seats.set(g, members[i].ID, &members[i])
		}
		c.account(g)
	}
	c.loaded = true
	d.AtEpochEnd(c.unload)
	return nil
}

func (c *Coordinator) unload() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.abandon()
	c.loaded, c.groups, c.held, c.total, c.seats = false, nil, nil, 0, seats{}
}

func (c *Coordinator) restore(from store.Rows, name string, members []rebalance.Member) (*group, error) {
	g := &group{Group: rebalance.New(), name: name, sharer: c.host.SharerOf(name)}
	header, found, err := headers.Get(from, store.KafkaGroupKey(name))
	if found && err == nil {
		g.Group = rebalance.Restore(time.Now(), header, members)
	}
	return g, err
}

// open refuses a slave that stands in, which would forget what it has acknowledged.
func (c *Coordinator) open(d *store.Draft, name string) (*group, error) {
	if !d.Leads() {
		return nil, store.ErrReadOnly
	}
	if err := c.load(d); err != nil {
		return nil, err
	}
	if g := c.groups[name]; g != nil {
		return g, nil
	}
	return c.restore(d, name, nil)
}

func (c *Coordinator) save(d *store.Draft, g *group) error {
	defer c.account(g)
	return g.Save(func(header rebalance.Header) error {
		return headers.Put(d, store.KafkaGroupKey(g.name), header)
	}, func(id string, m *rebalance.Member) error {
		c.seats.set(g, id, m)
		key := store.KafkaMembers().Text(g.name).Text(id)
		if m == nil {
			d.Delete(key)
			return nil
		}
		return members.Put(d, key, memberRow{g.name, *m})
	})
}

// HasMembers is for a change that must not happen beside a group's members.
func (c *Coordinator) HasMembers(d *store.Draft, name string) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.load(d)
	g := c.groups[name]
	return g != nil && g.Len() > 0, err
}

// Delete removes what is kept of a group, as part of the change that deletes it and has found no members.
func (c *Coordinator) Delete(d *store.Draft, name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.groups[name]; g != nil {
		g.Group = rebalance.New()
		c.account(g)
	}
	return errors.Join(d.DeletePrefix(store.KafkaGroupKey(name)), d.DeletePrefix(store.CommitNotesOf(name)))
}
