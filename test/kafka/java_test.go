//go:build java

package kafka

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

func TestJava(t *testing.T) { playAll(t, java{}, eager, cooperative) }

var javaCommand = sync.OnceValues(func() (*exec.Cmd, error) {
	return harness.JavaKafka.Driver(context.Background(), filepath.Join(scratch, "java"))
})

func startJVM() (*harness.Driver, error) {
	command, err := javaCommand()
	if err != nil {
		return nil, err
	}
	fresh := exec.Command(command.Path, command.Args[1:]...)
	fresh.Stderr = os.Stderr // The clients' warnings, which go test shows at a failure.
	return harness.StartDriver(fresh)
}

var sharedJVM = sync.OnceValues(func() (*harness.Driver, error) {
	jvm, err := startJVM()
	if err == nil {
		atExit = append(atExit, jvm.Kill)
	}
	return jvm, err
})

// settings are the properties of a Java client.
type settings map[string]string

// object is a client in a driver.
type object struct {
	*stage
	driver *harness.Driver
	id     string
}

// open makes an object of the shared JVM.
func (s *stage) open(kind string, given settings) *object {
	s.Helper()
	jvm, err := sharedJVM()
	require.NoError(s, err)
	return s.openIn(jvm, kind, given)
}

func (s *stage) openIn(jvm *harness.Driver, kind string, given settings) *object {
	s.Helper()
	all := settings{}
	if s.login != nil {
		module := "scram.ScramLoginModule"
		if s.login.mechanism == plain {
			module = "plain.PlainLoginModule"
		}
		all = settings{
			"security.protocol": "SASL_SSL", "ssl.truststore.type": "PEM", "ssl.truststore.location": s.login.authority.CertFile,
			"sasl.mechanism":   s.login.mechanism,
			"sasl.jaas.config": fmt.Sprintf("org.apache.kafka.common.security.%s required username=%q password=%q;", module, accessKey, s.login.password),
		}
	}
	maps.Copy(all, given)
	return s.openWith(jvm, kind, driver.Config{NameServer: s.bootstrap(), Group: s.name, Settings: all})
}

func (s *stage) openWith(d *harness.Driver, kind string, config driver.Config) *object {
	s.Helper()
	config.Name = unique(kind)
	require.NoError(s, d.Call("Driver."+kind, config, new(any)))
	return &object{s, d, config.Name}
}

func (o *object) try(method string) error {
	return o.driver.Call(o.id+"."+method, nil, new(any))
}

func (o *object) close() { assert.NoError(o, o.try("Close")) }

func call[Result any](o *object, method string, argument any) (result Result) {
	o.Helper()
	require.NoError(o, o.driver.Call(o.id+"."+method, argument, &result))
	return result
}

func (o *object) send(records []record) (offsets []int64, err error) {
	err = o.driver.Call(o.id+".Send", map[string]any{"topic": o.name, "records": records}, &offsets)
	return offsets, err
}

// polled is what one poll of a Java consumer has brought.
type polled struct {
	Changes []struct {
		Gained     bool
		Partitions []int32
		Time       int64 // Unix milliseconds.
	}
	Records []record
}

// memberSettings put a consumer in the stage's group, from the earliest offsets.
func (s *stage) memberSettings(more settings) settings {
	all := settings{"group.id": s.name, "auto.offset.reset": "earliest"}
	maps.Copy(all, more)
	return all
}

func (o *object) subscribe() *object {
	call[any](o, "Subscribe", o.name)
	return o
}

// nextBatch polls until records come.
func (o *object) nextBatch() []record {
	o.Helper()
	for {
		require.NoError(o, o.ctx.Err(), "no records have come")
		if records := call[polled](o, "Poll", nil).Records; len(records) > 0 {
			return records
		}
	}
}

type java struct{}

func (java) produce(s *stage, codec string, records []record) error {
	given := settings{}
	if codec != "" {
		given["compression.type"] = codec
	}
	producer := s.open("Producer", given)
	defer producer.close()
	_, err := producer.send(records)
	return err
}

func (java) read(s *stage, from int64, count int) (records []record) {
	consumer := s.open("Consumer", nil)
	defer consumer.close()
	call[any](consumer, "Assign", map[string]any{"topic": s.name, "time": from})
	for len(records) < count {
		records = append(records, consumer.nextBatch()...)
	}
	return records
}

// join leaves commits to the client, which makes one every 5 s.
func (java) join(s *stage, m *member) func() {
	given := settings{}
	if m.way == cooperative {
		given["partition.assignment.strategy"] = "org.apache.kafka.clients.consumer.CooperativeStickyAssignor"
	}
	if m.instance != "" {
		given["group.instance.id"], given["session.timeout.ms"] = m.instance, strconv.Itoa(staticSessionMillis)
	}
	consumer := s.open("Consumer", s.memberSettings(given)).subscribe()
	var stop atomic.Bool
	var polling sync.WaitGroup
	polling.Go(func() {
		for !stop.Load() {
			var got polled
			if !assert.NoError(s, consumer.driver.Call(consumer.id+".Poll", nil, &got)) {
				return
			}
			for _, change := range got.Changes {
				if change.Gained {
					m.gain(change.Partitions)
				} else {
					m.lose(change.Partitions)
				}
			}
			m.receive(got.Records...)
		}
	})
	return func() {
		stop.Store(true)
		polling.Wait()
		consumer.close()
	}
}

func TestSpringListenerHearsWhatItsTemplateSends(t *testing.T) {
	s := newStage(t)
	application := s.open("Spring", settings{"auto.offset.reset": "earliest"})
	defer application.close()
	s.awaitEnds("KafkaAdmin has made the topic", func(ends map[int32]int64) bool { return len(ends) == 6 })
	call[any](application, "Send", map[string]string{"order-1": "paid", "order-2": "已发货", "order-3": ""})
	s.awaitNoLag()
	require.Subset(t, call[[]string](application, "Heard", nil), []string{"order-1=paid", "order-2=已发货", "order-3="})
}

func TestAGroupIsPausedAndResumed(t *testing.T) {
	s := newApogeeStage(t)
	s.createTopic(groupPartitions)
	member := s.join(java{}, eager, "")
	s.round(1, member)
	printed, err := s.apogee("group", "pause", s.name)
	require.NoError(t, err, printed)
	member.awaitOwning(s, 0)
	printed, err = s.apogee("group", "resume", s.name)
	require.NoError(t, err, printed)
	s.round(2, member)
}

// A client that went on trying would end with a timeout in place of these texts.
func TestJavaIsToldWhatIsNotSupported(t *testing.T) {
	t.Parallel()
	t.Run("Transactions", func(t *testing.T) {
		s := newApogeeStage(t)
		producer := s.open("Producer", settings{"transactional.id": s.name})
		defer producer.close()
		require.ErrorContains(t, producer.try("InitTransactions"), "transactions are not supported")
	})
	t.Run("Compaction", func(t *testing.T) {
		s := newApogeeStage(t)
		ran := s.tryTool(topicsTool, "--create", "--topic", s.name, "--config", "cleanup.policy=compact")
		require.Equal(t, 1, ran.Status)
		require.Contains(t, ran.Output, "compaction is not supported")
	})
	t.Run("ConsumerProtocol", func(t *testing.T) {
		s := newApogeeStage(t)
		s.createTopic(1)
		consumer := s.open("Consumer", s.memberSettings(settings{"group.protocol": "consumer"})).subscribe()
		defer consumer.close()
		var err error
		for err == nil && s.ctx.Err() == nil {
			err = consumer.try("Poll")
		}
		require.Regexp(t, "(?i)group.protocol=classic", err)
	})
}
