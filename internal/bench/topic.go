package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/wire"
)

// templateTopic is the name that every request to send or create must carry.
const templateTopic = "TBW102"

// Target says where the load goes.
type Target struct {
	NameServer string // As host:port.
	// Topic is used as it is, or created if it is missing, and is kept. If empty,
	// a topic with a fresh name is created, and Close deletes it.
	Topic  string
	Queues int // On each broker, for a topic that is created.
	Access
}

// Topic is a topic under load. It runs one workload at a time.
type Topic struct {
	// OnProgress, if set, is called once a second while a workload runs.
	OnProgress func(Progress)

	access     Access
	nameServer nameServer
	name       string
	group      string // Of producers and consumers alike.
	brokers    []broker
	temporary  bool
	subscribed bool
}

// Open finds the target's brokers and makes sure that they have its topic.
func Open(ctx context.Context, target Target) (*Topic, error) {
	if target.Queues < 1 {
		return nil, fmt.Errorf("a topic needs at least 1 queue, not %d", target.Queues)
	}
	fresh := fmt.Sprintf("bench-%08x", rand.Uint32())
	t := &Topic{
		access:     target.Access,
		nameServer: nameServer{target.NameServer, target.Access},
		name:       cmp.Or(target.Topic, fresh),
		group:      fresh,
		temporary:  target.Topic == "",
	}
	exists, err := t.nameServer.hasTopic(ctx, t.name)
	if errors.Is(err, errRefused) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("no name server answers at %s; start one or give another address: %w", target.NameServer, err)
	}
	if exists {
		t.brokers, err = t.nameServer.route(ctx, t.name)
	} else {
		err = t.create(ctx, target.Queues)
	}
	if err != nil {
		_ = t.Close(ctx) // Some brokers may have the topic by now; err is the news.
		return nil, fmt.Errorf("prepare topic %s: %w", t.name, err)
	}
	return t, nil
}

func (t *Topic) create(ctx context.Context, queues int) error {
	masters, err := t.nameServer.masters(ctx)
	if err != nil {
		return err
	}
	const readAndWrite = "6"
	config := fields{
		"topic": t.name, "defaultTopic": templateTopic, "perm": readAndWrite,
		"readQueueNums": strconv.Itoa(queues), "writeQueueNums": strconv.Itoa(queues),
		"topicFilterType": "SINGLE_TAG", "topicSysFlag": "0", "order": "false",
	}
	for _, master := range masters {
		if _, err := t.access.callOnce(ctx, master.address, wire.UpdateTopic, config); err != nil {
			return err
		}
		master.queues = queues
		t.brokers = append(t.brokers, master)
	}
	// A broker tells its name server in the background.
	return retry(ctx, func() error {
		routed, err := t.nameServer.route(ctx, t.name)
		if err != nil {
			return err
		}
		for _, b := range t.brokers {
			if !slices.Contains(routed, b) {
				return fmt.Errorf("its route lacks the %d queues of %s", b.queues, b.name)
			}
		}
		return nil
	})
}

// Name returns the topic's name, for a load that comes by another protocol.
func (t *Topic) Name() string { return t.name }

// Close deletes the consumer group, and the topic unless the target named it.
// It does so even if ctx has ended, since an interrupted run must tidy up too.
func (t *Topic) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	var errs []error
	if t.subscribed {
		// The two releases of RocketMQ name the same switch differently.
		group := fields{"groupName": t.group, "cleanOffset": "true", "removeOffset": "true"}
		errs = append(errs, t.tellBrokers(ctx, wire.DeleteGroup, group), t.deleteTopic(ctx, naming.RetryTopic(t.group)))
	}
	if t.temporary {
		errs = append(errs, t.deleteTopic(ctx, t.name))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("tidy up after topic %s: %w", t.name, err)
	}
	return nil
}

func (t *Topic) deleteTopic(ctx context.Context, name string) error {
	if err := t.tellBrokers(ctx, wire.DeleteTopicInBroker, fields{"topic": name}); err != nil {
		return err
	}
	_, err := t.access.callOnce(ctx, t.nameServer.address, wire.DeleteTopicInNameServer, fields{"topic": name})
	return err
}

func (t *Topic) tellBrokers(ctx context.Context, code wire.Code, header fields) error {
	var errs []error
	for _, b := range t.brokers {
		_, err := t.access.callOnce(ctx, b.address, code, header)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
