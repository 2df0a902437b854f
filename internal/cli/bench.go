package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/apogeemq/apogee/internal/bench"
)

const (
	defaultBenchDuration = 10 * time.Second
	defaultBenchBacklog  = 500_000
	defaultBenchAhead    = time.Hour
)

// benchCommand loads a broker and prints what it measured.
type benchCommand struct {
	Workload string `arg:"" optional:"" enum:"send,drain,latency,timed,transactions,lateness,tag-filter,sql-filter" default:"send" help:"What to measure: send (producers' rate), drain (fill a backlog, then time its reading), latency (from a send to its receipt by a waiting consumer), timed (rate of timed sends, which stay pending), transactions (rate of commits that reach their queues), lateness (from a timer's due time to its receipt), tag-filter or sql-filter (drain a backlog in which few messages match)."`

	NameServer string `name:"nameserver" short:"n" default:"127.0.0.1:9876" placeholder:"HOST:PORT" help:"Name server of Apogee or RocketMQ (default: ${default})."`
	Topic      string `placeholder:"NAME" help:"Topic to load and keep. By default a fresh one is made and deleted."`
	Queues     int    `default:"16" help:"Queues on each broker, if the topic is new."`

	Duration time.Duration `short:"d" help:"Stop sending after this long. Without --count, 10s, unless a backlog is filled."`
	Count    int64         `placeholder:"N" help:"Stop sending after this many messages. Without --duration, 500000 for a backlog."`

	Size        string        `default:"1KiB" help:"Size of a message's body."`
	Connections int           `short:"c" default:"4" help:"Producers' connections to each broker (all but latency)."`
	InFlight    int           `default:"64" help:"Unanswered requests on each connection (all but latency)."`
	Batch       int           `default:"1" help:"Messages in a request (send, drain)."`
	Pause       time.Duration `default:"2ms" help:"Longest random wait before each send (latency)."`

	Ahead   time.Duration `help:"How long after its send a timer is due: by default 1h (timed) or 2s (lateness)."`
	Spread  time.Duration `default:"23h" help:"Longest random addition to --ahead (timed)."`
	Instant bool          `help:"Make all timers due at one instant, --ahead of the start (timed)."`
	Rate    int           `default:"10000" help:"Timers a second (lateness)."`
	OneIn   int           `default:"1000" help:"Messages to each one that matches (tag-filter, sql-filter)."`

	JSON bool `help:"Print the result as JSON."`
	connectionFlags
}

var benchFilters = map[string]bench.Filter{"tag-filter": bench.ByTag, "sql-filter": bench.BySQL}

// benchWorkload is a workload whose settings have been checked.
type benchWorkload func(ctx context.Context, topic *bench.Topic) (bench.Result, error)

// Validate makes a bad setting an error of usage.
func (c *benchCommand) Validate() error {
	_, err := c.workload(io.Discard)
	return err
}

// Run fails if any send did, after printing the result.
func (c *benchCommand) Run(ctx context.Context, out *streams) (err error) {
	workload, err := c.workload(out.stderr)
	if err != nil {
		return err
	}
	access, err := c.access()
	if err != nil {
		return err
	}
	topic, err := bench.Open(ctx, bench.Target{NameServer: c.NameServer, Topic: c.Topic, Queues: c.Queues, Access: access})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, topic.Close(ctx)) }()
	topic.OnProgress = func(p bench.Progress) {
		fmt.Fprintf(out.stderr, "%4.0fs %11s msg/s %13s done %s failed\n",
			p.Elapsed.Seconds(), wholeNumber(p.Rate), humanize.Comma(p.Messages), humanize.Comma(p.Failed))
	}

	result, err := workload(ctx, topic)
	if result.Messages+result.Failed() > 0 {
		err = errors.Join(err, c.print(out.stdout, result))
	}
	if failed := result.Failed(); failed > 0 {
		err = errors.Join(err, fmt.Errorf("the broker refused %d of %d messages", failed, failed+result.Messages))
	}
	if result.Missing > 0 {
		err = errors.Join(err, fmt.Errorf("%d commits had no effect", result.Missing))
	}
	return err
}

func (c *benchCommand) workload(progress io.Writer) (benchWorkload, error) {
	size, err := humanize.ParseBytes(c.Size)
	if err != nil || size > math.MaxInt32 {
		return nil, fmt.Errorf("--size is %q, and must be a body's size, such as 128 or 4KiB", c.Size)
	}
	send := bench.SendConfig{
		Limit: c.limit(), Connections: c.Connections, InFlight: c.InFlight, BodySize: int(size), BatchSize: c.Batch,
	}
	switch c.Workload {
	case "send":
		return benchWith((*bench.Topic).Send, send), send.Validate()
	case "transactions":
		return benchWith((*bench.Topic).Transact, send), send.ValidateSingly()
	case "latency":
		config := bench.LatencyConfig{Limit: send.Limit, BodySize: send.BodySize, Pause: c.Pause}
		return benchWith((*bench.Topic).Latency, config), config.Validate()
	case "timed":
		config := bench.TimedConfig{SendConfig: send, Ahead: cmp.Or(c.Ahead, defaultBenchAhead), Spread: c.Spread}
		if c.Instant {
			config.From, config.Spread = time.Now(), 0
		}
		return benchWith((*bench.Topic).SendTimed, config), config.Validate()
	case "lateness":
		config := bench.LatenessConfig{SendConfig: send, Rate: c.Rate, Ahead: cmp.Or(c.Ahead, bench.DefaultAhead)}
		return benchWith((*bench.Topic).Lateness, config), config.Validate()
	case "drain":
		return benchBacklog(progress, (*bench.Topic).Fill, send, (*bench.Topic).Drain), send.Validate()
	default:
		config := bench.SparseConfig{SendConfig: send, OneIn: c.OneIn}
		sift := func(topic *bench.Topic, ctx context.Context, backlog bench.Backlog) (bench.Result, error) { //nolint:revive // It stands in for a method.
			return topic.Sift(ctx, backlog, benchFilters[c.Workload])
		}
		return benchBacklog(progress, (*bench.Topic).FillSparse, config, sift), config.Validate()
	}
}

// benchMethod is a method of a topic that measures something.
type benchMethod[Input any] func(*bench.Topic, context.Context, Input) (bench.Result, error)

func benchWith[Config any](run benchMethod[Config], config Config) benchWorkload {
	return func(ctx context.Context, topic *bench.Topic) (bench.Result, error) { return run(topic, ctx, config) }
}

// benchBacklog measures the reading of a backlog, not its filling.
func benchBacklog[Config any](
	progress io.Writer,
	fill func(*bench.Topic, context.Context, Config) (bench.Backlog, bench.Result, error),
	config Config,
	read benchMethod[bench.Backlog],
) benchWorkload {
	return func(ctx context.Context, topic *bench.Topic) (bench.Result, error) {
		backlog, sent, err := fill(topic, ctx, config)
		if err != nil {
			return bench.Result{}, fmt.Errorf("fill the backlog: %w", err)
		}
		fmt.Fprintf(progress, "draining %s messages\n", humanize.Comma(sent.Messages))
		drained, err := read(topic, ctx, backlog)
		drained.Failures = sent.Failures
		return drained, err
	}
}

func (c *benchCommand) limit() bench.Limit {
	switch {
	case c.Duration != 0 || c.Count != 0:
		return bench.Limit{Duration: c.Duration, Messages: c.Count}
	case c.Workload == "drain" || benchFilters[c.Workload] != "":
		return bench.Limit{Messages: defaultBenchBacklog}
	default:
		return bench.Limit{Duration: defaultBenchDuration}
	}
}

func (c *benchCommand) print(w io.Writer, r bench.Result) error {
	if c.JSON {
		return json.NewEncoder(w).Encode(r)
	}
	short := func(d time.Duration) time.Duration { return d.Round(time.Microsecond) }
	var text strings.Builder
	fmt.Fprintf(&text, "messages  %s in %v\nrate      %s msg/s, %s/s of bodies\nlatency   p50 %v, p99 %v, p99.9 %v, max %v\n",
		humanize.Comma(r.Messages), r.Elapsed.Round(time.Millisecond),
		wholeNumber(r.Rate), humanize.Bytes(uint64(r.BodyRate)),
		short(r.Latency.P50), short(r.Latency.P99), short(r.Latency.P999), short(r.Latency.Max))
	switch {
	case c.Workload == "lateness":
		fmt.Fprintf(&text, "early     %s, by at most %v\n", humanize.Comma(r.Early), short(r.Earliest))
	case benchFilters[c.Workload] != "":
		fmt.Fprintf(&text, "matches   %s\n", humanize.Comma(r.Matches))
	}
	for _, failure := range r.Failures {
		fmt.Fprintf(&text, "failed    %s with code %d: %s\n", humanize.Comma(failure.Messages), failure.Code, failure.Remark)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func wholeNumber(n float64) string { return humanize.Comma(int64(math.Round(n))) }
