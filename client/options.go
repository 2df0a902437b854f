package client

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

// An Option configures a [Client].
type Option func(*config)

type config struct {
	dial      func(ctx context.Context, network, address string) (net.Conn, error)
	log       *slog.Logger
	id        string
	namespace string
	hooks     hookList

	accessKey, secretKey string
	tls                  *tls.Config

	producerGroup   string
	sendTimeout     time.Duration
	maxAttempts     int
	maxPending      int
	maxPendingBytes int
	maxBody         int
	compression     Compression
	compressFrom    int
	selector        Selector
	orderedSelector Selector
	checker         Checker
	traceTopic      string
}

func defaultConfig() config {
	return config{
		dial: new(net.Dialer).DialContext, log: slog.Default(),
		producerGroup: defaultProducerGroup, sendTimeout: 10 * time.Second, maxPending: 4096, maxPendingBytes: 16 << 20,
		maxBody: 4 << 20, compression: Zlib, compressFrom: 4 << 10, selector: RoundRobin(), orderedSelector: HashString,
	}
}

const (
	defaultProducerGroup = "DEFAULT_PRODUCER"
	// largestBody leaves a frame room for its header.
	largestBody = wire.MaxFrameSize - 64<<10
)

func (c *config) check() error {
	switch {
	case c.dial == nil || c.log == nil || c.selector == nil || c.orderedSelector == nil:
		return invalid("option: a dialer, logger or selector is nil")
	case c.sendTimeout <= 0 || c.maxPending <= 0 || c.maxPendingBytes <= 0 || c.maxBody <= 0 || c.maxAttempts < 0:
		return invalid("option: timeouts and limits must be above zero")
	case c.maxBody > largestBody:
		return invalid("body size %d: a request holds at most %d bytes", c.maxBody, largestBody)
	case (c.accessKey == "") != (c.secretKey == ""):
		return invalid("credentials: give both the access key and the secret key")
	case c.compression > Zstd:
		return invalid("compression %d: use NoCompression, Zlib, LZ4 or Zstd", c.compression)
	case c.checker != nil && c.producerGroup == defaultProducerGroup:
		return invalid("option: WithChecker needs WithProducerGroup, or it would be asked about other applications' transactions")
	}
	if c.namespace != "" {
		if err := checkName("namespace", c.namespace); err != nil {
			return err
		}
	}
	if c.traceTopic != "" {
		if err := checkName("trace topic", c.traceTopic); err != nil {
			return err
		}
	}
	return checkName("producer group", c.producerGroup)
}

// WithDialer replaces [net.Dialer.DialContext], for a proxy or a network in memory.
func WithDialer(dial func(ctx context.Context, network, address string) (net.Conn, error)) Option {
	return func(c *config) { c.dial = dial }
}

// WithLogger replaces [slog.Default]. The client logs failures that no call
// returns as warnings, and the rest at the debug level.
func WithLogger(log *slog.Logger) Option { return func(c *config) { c.log = log } }

// WithClientID sets the name by which brokers know this client. No two running
// clients may share one. The default is the host, the process id and a random part.
func WithClientID(id string) Option { return func(c *config) { c.id = id } }

// WithNamespace puts "namespace%" before every topic and group on the wire. The
// application sees names without it.
func WithNamespace(namespace string) Option { return func(c *config) { c.namespace = namespace } }

// WithHooks adds hooks. It may be given several times: the Before hooks run in
// that order, and the After hooks in reverse.
func WithHooks(hooks Hooks) Option { return func(c *config) { c.hooks = append(c.hooks, hooks) } }

// WithProducerGroup names the producers that can answer for each other's transactions.
func WithProducerGroup(group string) Option { return func(c *config) { c.producerGroup = group } }

// WithSendTimeout bounds a send with all its retries, 10 s by default. The
// deadline of a synchronous call's context takes its place.
func WithSendTimeout(d time.Duration) Option { return func(c *config) { c.sendTimeout = d } }

// WithMaxAttempts bounds the attempts of a send: 1 turns retries off. By default
// only time bounds them.
func WithMaxAttempts(n int) Option { return func(c *config) { c.maxAttempts = n } }

// WithMaxPending bounds the asynchronous sends whose callback has yet to run,
// to 4,096 messages and 16 MiB of bodies by default.
func WithMaxPending(messages, bytes int) Option {
	return func(c *config) { c.maxPending, c.maxPendingBytes = messages, bytes }
}

// WithMaxBodySize bounds a body or batch that is sent, before compression. The
// default, 4 MiB, is that of brokers.
func WithMaxBodySize(bytes int) Option { return func(c *config) { c.maxBody = bytes } }

// WithCompression compresses bodies of at least fromBytes, unless that saves
// nothing. The default is [Zlib], which every client can read, from 4 KiB.
func WithCompression(kind Compression, fromBytes int) Option {
	return func(c *config) { c.compression, c.compressFrom = kind, fromBytes }
}

// WithSelector picks the queues of messages without an ordering key. The default is [RoundRobin].
func WithSelector(s Selector) Option { return func(c *config) { c.selector = s } }

// WithOrderedSelector picks the queues of messages with an ordering key. The default is [HashString].
func WithOrderedSelector(s Selector) Option { return func(c *config) { c.orderedSelector = s } }
