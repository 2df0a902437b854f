package client

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apogeemq/apogee/internal/wire"
)

const (
	// templateTopic's route names the brokers that create topics on first use.
	templateTopic  = "TBW102"
	templateQueues = 4
	// maxQueues bounds what a name server's answer can make us allocate.
	maxQueues = 1 << 20
)

// route is a topic's queues at one moment. It is never changed. Its lists are
// sorted by broker and id, as Java's are, and their topics have no namespace.
type route struct {
	read  []Queue
	write []Queue // Of brokers that have a master.
	// ordered also has the queues whose master is down, so that keys stay where they are.
	ordered []Queue
	rooms   map[string]string
	brokers map[string]*broker // Of all three lists.
	listed  map[string]*broker // Those that the name server knows.
	// template says that the topic does not exist, and these brokers would create it.
	template bool
}

type routeData struct {
	Brokers []struct {
		Name      string         `json:"brokerName"`
		Addresses map[int]string `json:"brokerAddrs"`
		Room      string         `json:"zoneName"`
	} `json:"brokerDatas"`
	Queues []queueData `json:"queueDatas"`
	// Order is "broker:count;...", the fixed queue list of an ordered topic.
	Order string `json:"orderTopicConf"`
}

type queueData struct {
	Broker      string `json:"brokerName"`
	Permissions int    `json:"perm"`
	Read        int    `json:"readQueueNums"`
	Write       int    `json:"writeQueueNums"`
}

func parseRoute(body []byte) (*routeData, error) {
	data := new(routeData)
	if err := wire.UnmarshalJSON(body, data); err != nil {
		return nil, fmt.Errorf("the name server's route is unreadable: %w", err)
	}
	total := 0
	for _, q := range slices.Concat(data.Queues, data.fixedOrder()) {
		if total += min(max(q.Read, q.Write, 0), maxQueues+1); total > maxQueues {
			return nil, fmt.Errorf("the name server's route has over %d queues", maxQueues)
		}
	}
	slices.SortFunc(data.Queues, func(a, b queueData) int { return cmp.Compare(a.Broker, b.Broker) })
	return data, nil
}

func (d *routeData) fixedOrder() (parts []queueData) {
	for part := range strings.SplitSeq(d.Order, ";") {
		name, count, _ := strings.Cut(part, ":")
		if n, err := strconv.Atoi(count); err == nil {
			parts = append(parts, queueData{Broker: name, Write: n})
		}
	}
	return parts
}

// newRoute lists the queues. The old route, if any, supplies those of brokers that have vanished.
func newRoute(topic string, data *routeData, template bool, old *route) *route {
	r := &route{rooms: map[string]string{}, brokers: map[string]*broker{}, listed: map[string]*broker{}, template: template}
	hasMaster, listed := map[string]bool{}, map[string]bool{}
	for _, b := range data.Brokers {
		hasMaster[b.Name] = b.Addresses[0] != ""
		if room, _, named := strings.Cut(b.Name, "@"); b.Room != "" || named {
			r.rooms[b.Name] = cmp.Or(b.Room, room)
		}
	}
	add := func(list []Queue, broker string, count int) []Queue {
		for id := range count {
			list = append(list, Queue{topic, broker, id})
		}
		return list
	}
	for _, q := range data.Queues {
		listed[q.Broker] = true
		if template {
			q.Read, q.Write = 0, min(q.Write, templateQueues)
		}
		if q.Permissions&wire.PermitRead != 0 {
			r.read = add(r.read, q.Broker, q.Read)
		}
		if q.Permissions&wire.PermitWrite != 0 {
			r.ordered = add(r.ordered, q.Broker, q.Write)
			if hasMaster[q.Broker] {
				r.write = add(r.write, q.Broker, q.Write)
			}
		}
	}
	if fixed := data.fixedOrder(); len(fixed) > 0 {
		r.ordered = nil
		for _, q := range fixed {
			r.ordered = add(r.ordered, q.Broker, q.Write)
		}
	} else if old != nil && !old.template {
		// Name servers forget a dead broker, and every key would move.
		for _, q := range old.ordered {
			if !listed[q.Broker] {
				r.ordered = append(r.ordered, q)
			}
		}
		slices.SortStableFunc(r.ordered, func(a, b Queue) int { return cmp.Compare(a.Broker, b.Broker) })
	}
	return r
}
