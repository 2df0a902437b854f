package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/cli"
)

const patience = time.Minute

// rig runs commands against a real broker.
type rig struct {
	*testing.T
	broker             *apogeetest.Broker
	nameServer, server string
}

func newRig(t *testing.T, options ...apogeetest.Option) *rig {
	t.Parallel()
	return startRig(t, options...)
}

func startRig(t *testing.T, options ...apogeetest.Option) *rig {
	b := apogeetest.Start(t, options...)
	return &rig{t, b, b.NameServer(), b.URL()}
}

// output may be read while a command writes it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// running is a command that has been started.
type running struct {
	stdout, stderr output
	interrupt      context.CancelFunc
	wait           func() int
}

func (r *rig) start(stdin io.Reader, args ...string) *running {
	if args[0] == "send" || args[0] == "consume" {
		args = append(args, "--nameserver", r.nameServer)
	} else {
		args = append(args, "--server", r.server)
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	c, code := &running{interrupt: cancel}, make(chan int, 1)
	c.wait = sync.OnceValue(func() int { return <-code })
	go func() { code <- cli.Run(ctx, args, stdin, &c.stdout, &c.stderr) }()
	r.Cleanup(func() { cancel(); c.wait() })
	return c
}

// exits returns what a command printed, which must have ended with the code.
func (r *rig) exits(code int, stdin string, args ...string) (stdout, stderr string) {
	r.Helper()
	c := r.start(strings.NewReader(stdin), args...)
	if got := c.wait(); got != code {
		r.Fatalf("apogee %.200q exited with %d, want %d\n%.2000s%s", args, got, code, &c.stdout, &c.stderr)
	}
	return c.stdout.String(), c.stderr.String()
}

// run takes words that have no spaces.
func (r *rig) run(line string) string {
	r.Helper()
	return r.pipe("", line)
}

func (r *rig) pipe(stdin, line string) string {
	r.Helper()
	stdout, _ := r.exits(0, stdin, strings.Fields(line)...)
	return stdout
}

// fails wants exit code 1, and a complaint with some words.
func (r *rig) fails(line string, words ...string) (stdout string) {
	r.Helper()
	stdout, stderr := r.exits(1, "", strings.Fields(line)...)
	r.has(stderr, words...)
	return stdout
}

// has takes any run of spaces for one.
func (r *rig) has(text string, words ...string) {
	r.Helper()
	for _, word := range words {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), word) {
			r.Fatalf("%q is missing from:\n%.3000s", word, text)
		}
	}
}

func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waited in vain until %s", what)
		}
	}
}

// objects runs a command with --json.
func objects[T any](r *rig, line string) []T {
	r.Helper()
	return parse[T](r, r.run(line+" --json"))
}

func parse[T any](r *rig, text string) (all []T) {
	r.Helper()
	for line := range strings.Lines(text) {
		var one T
		if err := json.Unmarshal([]byte(line), &one); err != nil {
			r.Fatalf("%v: %.200s", err, line)
		}
		all = append(all, one)
	}
	return all
}

func (r *rig) client(options ...client.Option) *client.Client {
	r.Helper()
	c, err := client.New(r.nameServer, append(options, client.WithLogger(slog.New(slog.DiscardHandler)))...)
	r.must(err)
	r.Cleanup(func() { c.Close() })
	return c
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}
