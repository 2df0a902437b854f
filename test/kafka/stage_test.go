package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/apogeemq/apogee/test/harness"
)

// patience only ends a hang.
const patience, pollPause = 2 * time.Minute, 100 * time.Millisecond

// record is a Kafka record. Nil is null, and a Time of 0 is left to the producer.
type record struct {
	Partition int32    `json:"partition"`
	Offset    int64    `json:"offset"`
	Time      int64    `json:"time"` // Unix milliseconds.
	Key       []byte   `json:"key"`
	Value     []byte   `json:"value"`
	Headers   []header `json:"headers"`
}

type header struct {
	Name  string `json:"name"`
	Value []byte `json:"value"`
}

// numbered returns records whose values count from first, each followed by padding.
func numbered(first, count int, padding string) (records []record) {
	for i := range count {
		records = append(records, record{Value: fmt.Append(nil, first+i, padding)})
	}
	return records
}

func values(records []record) (texts []string) {
	for _, r := range records {
		texts = append(texts, string(r.Value))
	}
	return texts
}

// stage is a topic and a group of one name, on some broker. The name has dots, as Kafka's often do.
type stage struct {
	*testing.T
	ctx    context.Context
	name   string
	addrs  []string
	broker *harness.Apogee // Nil on Apache Kafka.
	login  *login
}

var numbers atomic.Int64

func unique(prefix string) string { return fmt.Sprint(prefix, numbers.Add(1)) }

// newStage is on the shared broker.
func newStage(t *testing.T) *stage {
	t.Parallel()
	s := &stage{T: t, addrs: []string{sharedAddr}, broker: sharedBroker}
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithTimeout(context.Background(), 3*patience)
	t.Cleanup(cancel)
	return s.anew()
}

// newApogeeStage is for what Apache Kafka does not do.
func newApogeeStage(t *testing.T) *stage {
	if *onApache {
		t.Skip("this is about Apogee alone")
	}
	return newStage(t)
}

// anew is the stage with another topic and group.
func (s stage) anew() *stage {
	s.name = unique("shop.orders.v")
	return &s
}

// via is the stage as seen through other addresses.
func (s stage) via(addrs ...string) *stage {
	s.addrs = addrs
	return &s
}

func (s *stage) serveOwn(flags ...string) {
	s.broker = harness.Serve(s.T, harness.ApogeeConfig{Flags: flags})
	s.addrs = []string{s.broker.Kafka}
}

// unless is for harness.Until.
func unless(done bool, state any) error {
	if done {
		return nil
	}
	return fmt.Errorf("there is %+v", state)
}

func (s *stage) admin() *kadm.Client {
	client := s.franzClient(kgo.MetadataMinAge(pollPause))
	s.Cleanup(client.Close)
	return kadm.NewClient(client)
}

func (s *stage) createTopic(partitions int) {
	s.Helper()
	_, err := s.admin().CreateTopic(s.ctx, int32(partitions), -1, nil, s.name)
	require.NoError(s, err)
	s.awaitEnds("the topic is served", func(ends map[int32]int64) bool { return len(ends) == partitions })
}

func (s *stage) awaitEnds(what string, wanted func(map[int32]int64) bool) (ends map[int32]int64) {
	s.Helper()
	admin := s.admin()
	harness.Until(s, patience, what, func() error {
		listed, err := admin.ListEndOffsets(s.ctx, s.name)
		ends = map[int32]int64{}
		listed.Each(func(end kadm.ListedOffset) { ends[end.Partition] = end.Offset })
		return errors.Join(err, listed.Error(), unless(wanted(ends), ends))
	})
	return ends
}

// fill deals records out to the first partitions in turn.
func (s *stage) fill(partitions int, records []record) {
	s.Helper()
	client := s.franzClient(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	made := s.franzRecords(records)
	for i, r := range made {
		r.Partition = int32(i % partitions)
	}
	require.NoError(s, client.ProduceSync(s.ctx, made...).FirstErr())
}

// awaitNoLag returns once the group has committed the end of each partition that has records.
func (s *stage) awaitNoLag() {
	s.Helper()
	ends, admin := s.awaitEnds("the topic has ends", func(ends map[int32]int64) bool { return len(ends) > 0 }), s.admin()
	harness.Until(s, patience, "the group has committed all", func() error {
		offsets, err := admin.FetchOffsets(s.ctx, s.name)
		committed := map[int32]int64{}
		for partition := range ends {
			offset, _ := offsets.Lookup(s.name, partition)
			committed[partition] = max(offset.At, 0)
		}
		return errors.Join(err, unless(maps.Equal(committed, ends), []any{committed, ends}))
	})
}

// apogee runs a command against the stage's broker, and returns all that it printed.
func (s *stage) apogee(args ...string) (string, error) {
	binary, err := harness.Binary()
	if err != nil {
		return "", err
	}
	command := exec.CommandContext(s.ctx, binary, args...)
	command.Env = append(command.Environ(), "NAMESRV_ADDR="+s.broker.NameServer, "APOGEE_SERVER="+s.broker.HTTP)
	printed, err := command.CombinedOutput()
	return string(printed), err
}

func (s *stage) bootstrap() string { return strings.Join(s.addrs, ",") }
