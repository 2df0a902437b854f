package goclient

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/rlog"
	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
)

// patience is far above the usual wait, for a loaded machine.
const patience = 90 * time.Second

// room is the machine room of both brokers.
const room = "east"

// server is a broker that all the package's tests share.
type server struct {
	apache             bool
	nameServer, broker string
	kill               func()
}

// starters has Apache RocketMQ too under the java tag. Each runs when a test first needs it.
var starters = map[string]func(ctx context.Context, dir string) (*server, error){"apogee": startApogee}

var running = map[string]func() (*server, error){}

func startApogee(ctx context.Context, dir string) (*server, error) {
	a, err := harness.StartApogee(ctx, harness.ApogeeConfig{DataDir: dir, Flags: []string{"--delay-levels", "1s 1s 1s 1s", "--room", room}})
	if err != nil {
		return nil, err
	}
	return &server{nameServer: a.NameServer, broker: a.Broker, kill: a.Kill}, nil
}

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "goclient")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	rlog.SetLogLevel("fatal")
	started := make(chan *server, len(starters))
	for name, start := range starters {
		running[name] = sync.OnceValues(func() (*server, error) {
			ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
			defer cancel()
			s, err := start(ctx, filepath.Join(dir, name))
			if err == nil {
				started <- s
			}
			return s, err
		})
	}
	m.Run()
	for range len(started) {
		(<-started).kill()
	}
}

// onEach runs test against each server, in parallel with other tests.
func onEach(t *testing.T, test func(*testing.T, *server)) {
	t.Parallel()
	for name, get := range running {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, err := get()
			require.NoError(t, err)
			test(t, s)
		})
	}
}

// client returns one that is closed when the test ends.
func (s *server) client(t *testing.T, options ...client.Option) *client.Client {
	t.Helper()
	c, err := client.New(s.nameServer, append([]client.Option{
		client.WithLogger(slog.New(slog.NewTextHandler(t.Output(), nil))), client.WithSendTimeout(patience),
	}, options...)...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c
}

var names atomic.Int64

// unique returns a name that no other test uses.
func unique(prefix string) string { return fmt.Sprintf("%s-%d", prefix, names.Add(1)) }

// topic creates a new topic, and waits for its route.
func (s *server) topic(t *testing.T, queues int) string {
	t.Helper()
	name := unique("topic")
	s.createTopic(t, name, queues)
	return name
}

func (s *server) createTopic(t *testing.T, name string, queues int) {
	t.Helper()
	reply, err := harness.Request(t.Context(), s.broker, wire.UpdateTopic, harness.Fields{
		"topic": name, "defaultTopic": "TBW102", "readQueueNums": queues, "writeQueueNums": queues,
		"perm": wire.Permissions(true, true), "topicFilterType": "SINGLE_TAG", "order": false,
	})
	require.NoError(t, err)
	require.Equal(t, wire.Success, reply.Code, reply.Remark)
	require.Eventually(t, func() bool {
		reply, err := harness.Request(t.Context(), s.nameServer, wire.GetRoute, harness.Fields{"topic": name})
		return err == nil && reply.Code == wire.Success
	}, patience, 20*time.Millisecond)
}
