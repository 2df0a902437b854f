package client

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apogeemq/apogee/internal/wire"
)

// member is a consumer as the client sees it. Names are those on the wire.
type member struct {
	group  string
	topics []string // Their routes are kept fresh.
	// data is its entry in a heartbeat's consumerDataSet, or nil for a reader without a group.
	data any
	// changed is told that the group, a route or a master may have changed. It must not block.
	changed func()
	// reset gets a broker's order to move the group's offsets, valid during the call. It must not block.
	reset func(request *wire.Frame)
	// close is called by Client.Close while connections still work.
	close func() error
}

type members struct {
	mu      sync.Mutex
	byGroup map[string]*member
	// heartbeat is the body that describes them all.
	heartbeat atomic.Pointer[[]byte]
}

// join adds m to the heartbeats from now on. It sends none: see heartbeat.
func (c *Client) join(m *member) error {
	c.members.mu.Lock()
	defer c.members.mu.Unlock()
	switch {
	case c.closing.Load():
		return ErrClosed
	case c.members.byGroup[m.group] != nil:
		return invalid("group %q: this client already has a consumer in it; give that one all the topics, or make another client", m.group)
	}
	c.members.byGroup[m.group] = m
	c.describeMembers()
	return nil
}

// leave takes m out of the heartbeats, and tells the brokers that are connected.
func (c *Client) leave(ctx context.Context, m *member) {
	c.members.mu.Lock()
	delete(c.members.byGroup, m.group)
	c.describeMembers()
	c.members.mu.Unlock()
	if m.data == nil {
		return
	}
	goodbye := request{code: wire.UnregisterClient, fields: func(e *wire.Encoder) {
		e.Text("clientID", c.id)
		e.Text("consumerGroup", m.group)
	}}
	// A broker that misses this drops the member when the connection ends.
	_ = c.eachBroker(func(p *peer) (err error) {
		if conn := p.conn.Load(); conn != nil && !conn.closed.Load() {
			_, err = p.call(ctx, goodbye)
		}
		return err
	})
}

func (c *Client) describeMembers() {
	consumers := []any{}
	for _, m := range c.members.byGroup {
		if m.data != nil {
			consumers = append(consumers, m.data)
		}
	}
	body, err := json.Marshal(map[string]any{
		"clientID": c.id, "consumerDataSet": consumers, "producerDataSet": []any{map[string]string{"groupName": c.wireGroup}},
	})
	if err != nil {
		panic(err) // The types are this package's own.
	}
	c.members.heartbeat.Store(&body)
}

func (m *members) all() []*member {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.byGroup))
}

// notify tells the group's member, or all if group is empty.
func (m *members) notify(group string) {
	for _, member := range m.all() {
		if group == "" || group == member.group {
			member.changed()
		}
	}
}
