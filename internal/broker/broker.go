package broker

import (
	"log/slog"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/apogeemq/apogee/internal/access"
	"github.com/apogeemq/apogee/internal/catchup"
	"github.com/apogeemq/apogee/internal/coordinator"
	"github.com/apogeemq/apogee/internal/dispatch"
	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/history"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/metrics"
	"github.com/apogeemq/apogee/internal/producers"
	"github.com/apogeemq/apogee/internal/recent"
	"github.com/apogeemq/apogee/internal/store"
)

// The store's types that front ends handle.
type (
	Commit      = store.Commit
	Messages    = store.Messages
	TopicConfig = store.TopicConfig
	GroupConfig = store.Group
	Watch       = store.Watch
)

// Config holds the broker's settings.
type Config struct {
	Cluster, Name string
	// AutoCreate gives every valid name a route, and lets the first send create the topic.
	AutoCreate bool
	Retention  time.Duration
	// MaxSize caps the log's bytes, at the cost of unexpired messages. 0 means no cap.
	MaxSize int64
	// MaxHeld is the quota for timed, retried, transactional and dead messages. 0 means none.
	MaxHeld     int64
	DelayLevels DelayLevels
	Access      access.Config
	Trace       TraceConfig

	Clock   env.Clock
	Disk    Disk
	Log     *slog.Logger
	Metrics *metrics.Set
}

// Disk tells whether there is room for more messages.
type Disk interface {
	Full() bool
	Refresh() error
}

// Broker is safe for concurrent use.
type Broker struct {
	// The guard's checks come before every request.
	*access.Guard
	// Laggards tells those who pull or fetch when to give way to senders.
	Laggards *catchup.Gate

	config     Config
	replyTopic string
	stamp      message.Properties
	store      *store.Store
	history    *history.Writer
	routes     atomic.Pointer[Routes]

	producers producers.Registry
	recent    *recent.Memory

	// A group's members pull queues, receive message by message, or are Kafka's clients.
	members    *group.Registry
	dispatcher *dispatch.Dispatcher
	kafka      *coordinator.Coordinator

	// The draft's lock guards these. All but shares hold for one epoch.
	expecting bool                // That members knows whom the last leader had.
	resets    map[groupQueue]bool // Those that have a row.
	locks     map[groupQueue]*lock
	shares    shares

	warnings, holdWarnings rate.Sometimes
}

// New returns a broker over a store. Run must be called for time to have any effect.
func New(s *store.Store, config Config) *Broker {
	b := &Broker{config: config, store: s, recent: recent.NewMemory(s), warnings: rate.Sometimes{First: 10, Interval: time.Minute}}
	b.replyTopic = config.Cluster + "_REPLY_TOPIC"
	b.Guard = access.NewGuard(config.Access, access.Host{
		Store: s, ReplyTopic: b.replyTopic, WouldCreate: b.wouldCreate, Clock: config.Clock, Log: config.Log, Metrics: config.Metrics,
	})
	b.stamp = b.stamp.With("MSG_REGION", b.Region()).With("TRACE_ON", "true")
	diskFull := func() bool { return config.Disk.Full() }
	b.history = history.NewWriter(s, history.Config{
		Off: config.Trace.NoHistory, MaxSize: config.Trace.MaxHistory, Retention: config.Retention,
		DiskFull: diskFull, Clock: config.Clock, Log: config.Log,
	})
	// The process may have more threads than cores.
	b.Laggards = catchup.NewGate(min(runtime.NumCPU(), runtime.GOMAXPROCS(0)), s.Arrived)
	b.holdWarnings.Interval = time.Minute
	b.members = group.NewRegistry(func() { time.AfterFunc(handOverPace, func() { b.members.Advance(time.Now()) }) })
	b.kafka = coordinator.New(s, kafkaHost{b}, config.Metrics)
	b.dispatcher = dispatch.New(s, dispatchHost{b}, dispatch.Config{
		Sharer: b.sharerOf, DiskFull: diskFull, History: b.history, Clock: config.Clock, Log: config.Log, Metrics: config.Metrics,
	})
	return b
}

// Cluster returns the name of the broker's cluster.
func (b *Broker) Cluster() string { return b.config.Cluster }

// Name returns the name of the broker's group.
func (b *Broker) Name() string { return b.config.Name }

// StandingIn reports whether this is a slave without its master. Its changes succeed, so
// that consumers can go on, and are forgotten when the master is back.
func (b *Broker) StandingIn() bool { return b.store.StandingIn() }

// Settings are those of the broker itself that tools show.
type Settings struct {
	Retention   time.Duration
	DelayLevels DelayLevels
}

// Settings returns what the broker was started with.
func (b *Broker) Settings() Settings { return Settings{b.config.Retention, b.config.DelayLevels} }

// Confirm returns a Commit that succeeds only if this broker still has the lead, and
// so shows that what was read before the call was not stale.
func (b *Broker) Confirm() (*Commit, error) {
	return b.store.Change(func(*store.Draft) error { return nil })
}

// AwaitCurrent returns once all that was acknowledged before the call can be read here.
func (b *Broker) AwaitCurrent() error {
	return b.store.ChangeAndWait(func(*store.Draft) error { return nil })
}

// Now returns the wall time in milliseconds. Holds follow it even backwards, unlike store times.
func (b *Broker) Now() int64 { return b.config.Clock().UnixMilli() }

// after returns the first millisecond that is at least a delay away.
func (b *Broker) after(delay time.Duration) int64 {
	return b.config.Clock().Add(delay + time.Millisecond - 1).UnixMilli()
}
