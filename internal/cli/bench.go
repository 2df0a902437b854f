package cli

import (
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
)

// benchCommand loads a broker and prints what it measured.
type benchCommand struct {
	Workload string `arg:"" optional:"" enum:"send,drain,latency" default:"send" help:"What to measure: send (producers' rate), drain (fill a backlog, then time its reading) or latency (from a send to its receipt by a waiting consumer)."`

	NameServer string `name:"nameserver" short:"n" default:"127.0.0.1:9876" placeholder:"HOST:PORT" help:"Name server of Apogee or RocketMQ (default: ${default})."`
	Topic      string `placeholder:"NAME" help:"Topic to load and keep. By default a fresh one is made and deleted."`
	Queues     int    `default:"16" help:"Queues on each broker, if the topic is new."`

	Duration time.Duration `short:"d" help:"Stop sending after this long. Without --count, 10s for send and latency."`
	Count    int64         `placeholder:"N" help:"Stop sending after this many messages. Without --duration, 500000 for drain."`

	Size        string        `default:"1KiB" help:"Size of a message's body."`
	Connections int           `short:"c" default:"4" help:"Producers' connections to each broker (send, drain)."`
	InFlight    int           `default:"64" help:"Unanswered requests on each connection (send, drain)."`
	Batch       int           `default:"1" help:"Messages in a request (send, drain)."`
	Pause       time.Duration `default:"2ms" help:"Longest random wait before each send (latency)."`

	JSON bool `help:"Print the result as JSON."`
}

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
	topic, err := bench.Open(ctx, bench.Target{NameServer: c.NameServer, Topic: c.Topic, Queues: c.Queues})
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
	return err
}

func (c *benchCommand) workload(progress io.Writer) (benchWorkload, error) {
	size, err := humanize.ParseBytes(c.Size)
	if err != nil || size > math.MaxInt32 {
		return nil, fmt.Errorf("--size is %q, and must be a body's size, such as 128 or 4KiB", c.Size)
	}
	if c.Workload == "latency" {
		config := bench.LatencyConfig{Limit: c.limit(), BodySize: int(size), Pause: c.Pause}
		return func(ctx context.Context, topic *bench.Topic) (bench.Result, error) {
			return topic.Latency(ctx, config)
		}, config.Validate()
	}
	config := bench.SendConfig{
		Limit: c.limit(), Connections: c.Connections, InFlight: c.InFlight, BodySize: int(size), BatchSize: c.Batch,
	}
	return func(ctx context.Context, topic *bench.Topic) (bench.Result, error) {
		if c.Workload == "send" {
			return topic.Send(ctx, config)
		}
		backlog, sent, err := topic.Fill(ctx, config)
		if err != nil {
			return bench.Result{}, fmt.Errorf("fill the backlog: %w", err)
		}
		fmt.Fprintf(progress, "draining %s messages\n", humanize.Comma(sent.Messages))
		drained, err := topic.Drain(ctx, backlog)
		drained.Failures = sent.Failures
		return drained, err
	}, config.Validate()
}

func (c *benchCommand) limit() bench.Limit {
	switch {
	case c.Duration != 0 || c.Count != 0:
		return bench.Limit{Duration: c.Duration, Messages: c.Count}
	case c.Workload == "drain":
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
	for _, failure := range r.Failures {
		fmt.Fprintf(&text, "failed    %s with code %d: %s\n", humanize.Comma(failure.Messages), failure.Code, failure.Remark)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func wholeNumber(n float64) string { return humanize.Comma(int64(math.Round(n))) }
