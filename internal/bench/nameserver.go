package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/apogeemq/apogee/internal/wire"
)

type nameServer struct {
	address string
	access  Access
}

// broker is the master of one broker group.
type broker struct {
	name    string
	address string
	queues  int // Of the topic, which can be both written and read.
}

type brokerData struct {
	Name      string         `json:"brokerName"`
	Addresses map[int]string `json:"brokerAddrs"`
}

const masterID = 0

// masters lists every broker that takes sends.
func (n nameServer) masters(ctx context.Context) ([]broker, error) {
	var cluster struct {
		Groups map[string]brokerData `json:"brokerAddrTable"`
	}
	if err := n.ask(ctx, wire.GetClusterInfo, nil, &cluster); err != nil {
		return nil, err
	}
	var masters []broker
	for _, group := range cluster.Groups {
		if address := group.Addresses[masterID]; address != "" {
			masters = append(masters, broker{name: group.Name, address: address})
		}
	}
	if len(masters) == 0 {
		return nil, fmt.Errorf("no broker has registered with %s", n.address)
	}
	return masters, nil
}

// hasTopic goes by the list of topics, since Apogee has a route for any name.
func (n nameServer) hasTopic(ctx context.Context, topic string) (bool, error) {
	var list struct {
		Topics []string `json:"topicList"`
	}
	err := n.ask(ctx, wire.GetAllTopics, nil, &list)
	return slices.Contains(list.Topics, topic), err
}

// route lists the brokers that hold queues of the topic.
func (n nameServer) route(ctx context.Context, topic string) ([]broker, error) {
	var route struct {
		Groups []brokerData `json:"brokerDatas"`
		Queues []struct {
			Broker   string `json:"brokerName"`
			Readable int    `json:"readQueueNums"`
			Writable int    `json:"writeQueueNums"`
		} `json:"queueDatas"`
	}
	if err := n.ask(ctx, wire.GetRoute, fields{"topic": topic}, &route); err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for _, queues := range route.Queues {
		counts[queues.Broker] = min(queues.Readable, queues.Writable)
	}
	var brokers []broker
	for _, group := range route.Groups {
		if b := (broker{group.Name, group.Addresses[masterID], counts[group.Name]}); b.address != "" && b.queues > 0 {
			brokers = append(brokers, b)
		}
	}
	if len(brokers) == 0 {
		return nil, fmt.Errorf("topic %s has no queue to send to", topic)
	}
	return brokers, nil
}

// bareKey matches the unquoted integer keys that keep RocketMQ's bodies from being JSON.
var bareKey = regexp.MustCompile(`([{,])(\d+):`)

func (n nameServer) ask(ctx context.Context, code wire.Code, header fields, answer any) error {
	body, err := n.access.callOnce(ctx, n.address, code, header)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(bareKey.ReplaceAll(body, []byte(`$1"$2":`)), answer); err != nil {
		return fmt.Errorf("read the reply to request %d from %s: %w", code, n.address, err)
	}
	return nil
}
