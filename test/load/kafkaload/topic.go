// Package kafkaload loads any broker that speaks Kafka's protocol, and costs
// little itself: it builds one record batch, and then only restamps its header.
//
// Its producers are idempotent and ask for acks=all, as Java's are by default.
// All partitions of a topic must have one leader. A refusal ends a run.
package kafkaload

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/apogeemq/apogee/internal/bench"
)

// Target says where to make a topic.
type Target struct {
	bench.Access        // Its keys log in by SASL PLAIN.
	Address      string // host:port of any node.
	Partitions   int
	Settings     map[string]string // Of the topic, such as flush.messages.
}

// Topic is a fresh topic that lasts until Close.
type Topic struct {
	name       string
	partitions int
	leader     string
	access     bench.Access
	client     *kgo.Client
	admin      *kadm.Client
}

// Open creates a topic and waits until all its partitions are served.
func Open(ctx context.Context, target Target) (*Topic, error) {
	if target.Dial == nil {
		target.Dial = new(net.Dialer).DialContext
	}
	options := []kgo.Opt{kgo.SeedBrokers(target.Address), kgo.Dialer(target.Dial), kgo.MetadataMinAge(50 * time.Millisecond), kgo.DisableClientMetrics()}
	if target.AccessKey != "" {
		options = append(options, kgo.SASL(plain.Auth{User: target.AccessKey, Pass: target.SecretKey}.AsMechanism()))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	t := &Topic{name: "load-" + rand.Text()[:8], partitions: target.Partitions, access: target.Access, client: client, admin: kadm.NewClient(client)}
	if err := t.create(ctx, target.Settings); err != nil {
		client.Close()
		return nil, fmt.Errorf("create a topic at %s: %w", target.Address, err)
	}
	return t, nil
}

// Close deletes the topic.
func (t *Topic) Close(ctx context.Context) error {
	defer t.client.Close()
	_, err := t.admin.DeleteTopic(ctx, t.name)
	return err
}

func (t *Topic) create(ctx context.Context, settings map[string]string) error {
	const defaultReplicas, patience = -1, 2 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	configs := map[string]*string{}
	for name, value := range settings {
		configs[name] = &value
	}
	if _, err := t.admin.CreateTopic(ctx, int32(t.partitions), defaultReplicas, configs, t.name); err != nil {
		return err
	}
	for retry := time.Tick(50 * time.Millisecond); ; <-retry {
		_, err := t.ends(ctx)
		if err == nil {
			return t.findLeader(ctx)
		}
		if ctx.Err() != nil {
			return err
		}
	}
}

func (t *Topic) findLeader(ctx context.Context) error {
	metadata, err := t.admin.Metadata(ctx, t.name)
	if err != nil {
		return err
	}
	for _, broker := range metadata.Brokers {
		if broker.NodeID == metadata.Topics[t.name].Partitions[0].Leader {
			t.leader = net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
			return nil
		}
	}
	return errors.New("its leader is not among the brokers")
}

// ends returns each partition's next offset.
func (t *Topic) ends(ctx context.Context) ([]int64, error) {
	listed, err := t.admin.ListEndOffsets(ctx, t.name)
	if err := errors.Join(err, listed.Error()); err != nil {
		return nil, err
	}
	if len(listed[t.name]) != t.partitions {
		return nil, fmt.Errorf("%d of %d partitions are served", len(listed[t.name]), t.partitions)
	}
	ends := make([]int64, t.partitions)
	for partition, end := range listed[t.name] {
		ends[partition] = end.Offset
	}
	return ends, nil
}

func (t *Topic) stored(ctx context.Context) (records int64, err error) {
	ends, err := t.ends(ctx)
	for _, end := range ends {
		records += end
	}
	return records, err
}
