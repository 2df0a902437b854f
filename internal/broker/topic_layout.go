package broker

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apogeemq/apogee/internal/store"
)

// Order is what keeps each key of an ordered topic in its queue.
type Order = store.Order

const maxLayoutSize = 32 << 10

// Stock clients crash on a layout of another form.
var legalLayout = regexp.MustCompile(`^[^:;]+:\d{1,5}(;[^:;]+:\d{1,5})*$`)

// Layout writes down how many queues each broker group has, in the order in which
// producers list them.
func Layout(queues map[string]int32) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(queues)) {
		if queues[name] > 0 {
			parts = append(parts, fmt.Sprintf("%s:%d", name, queues[name]))
		}
	}
	return strings.Join(parts, ";")
}

// ParseLayout is the reverse of Layout.
func ParseLayout(layout string) map[string]int32 {
	queues := map[string]int32{}
	for part := range strings.SplitSeq(layout, ";") {
		name, count, _ := strings.Cut(part, ":")
		if n, err := strconv.ParseInt(count, 10, 32); err == nil && n > 0 {
			queues[name] = int32(n)
		}
	}
	return queues
}

// CheckLayout accepts what Layout writes.
func CheckLayout(layout string) error {
	if layout != "" && (len(layout) > maxLayoutSize || !legalLayout.MatchString(layout)) {
		return fmt.Errorf("%w: %.40q is not a layout of up to %d bytes, such as broker-a:4;broker-b:4", ErrInvalid, layout, maxLayoutSize)
	}
	return nil
}

// orderAfter lets a change state the layout of a topic that has none. The rest is for a resize.
func (b *Broker) orderAfter(t *store.DraftTopic, config TopicConfig) (order Order, err error) {
	if t != nil {
		order = t.Order
		hasKeys := order.PausedAt(b.Now()) || t.Ordered && (order.Layout != "" || hasHadMessages(t))
		if hasKeys && config.WriteQueues != t.WriteQueues {
			return order, fmt.Errorf("%w: topic %s is ordered, and another number of queues would let messages overtake; use apogee topic resize", ErrForbidden, t.Name)
		}
	}
	if order.Layout = cmp.Or(order.Layout, config.Order.Layout); !config.Ordered {
		order.Layout = ""
	}
	if order.Layout != "" && ParseLayout(order.Layout)[b.Name()] != config.WriteQueues {
		return order, fmt.Errorf("%w: the layout %.200q must give %s its %d write queues", ErrInvalid, order.Layout, b.Name(), config.WriteQueues)
	}
	return order, nil
}

func hasHadMessages(t *store.DraftTopic) bool {
	for queue := range t.Queues {
		if t.End(queue) > 0 {
			return true
		}
	}
	return false
}

// AdoptLayout stores the list of queues that producers use for an ordered topic which
// has messages and no stored list. It leaves any other topic as it is.
func (b *Broker) AdoptLayout(name, layout string) error {
	if err := CheckLayout(layout); err != nil {
		return err
	}
	return b.store.ChangeAndWait(func(d *store.Draft) error {
		t := d.Topic(name)
		if t == nil || !t.Ordered || t.Order.Layout != "" || t.Order.PausedAt(d.Now()) || !hasHadMessages(t) || ParseLayout(layout)[b.Name()] != t.WriteQueues {
			return nil
		}
		config := t.TopicConfig
		config.Order.Layout = layout
		_, err := d.PutTopic(config)
		return err
	})
}
