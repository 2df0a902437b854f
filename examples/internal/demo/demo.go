// Package demo is what the examples share: a broker to talk to, and somewhere to print.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/server"
)

// Example runs to its end, and closes the clients that it makes.
type Example func(ctx context.Context, d *Demo) error

// Demo is an example's surroundings.
type Demo struct {
	NameServer string

	options []client.Option
	suffix  string
	mu      sync.Mutex
	out     io.Writer
}

// New returns surroundings that print to out.
func New(nameServer string, out io.Writer, options ...client.Option) *Demo {
	return &Demo{NameServer: nameServer, options: options, suffix: strings.ToLower(rand.Text()[:8]), out: out}
}

// Connect is [client.New] for the example's broker.
func (d *Demo) Connect(options ...client.Option) (*client.Client, error) {
	return client.New(d.NameServer, slices.Concat(d.options, options)...)
}

// Name returns a name for a topic or a group that no other run uses.
func (d *Demo) Name(name string) string { return "example_" + name + "_" + d.suffix }

// Printf prints a line. Handlers may call it at the same time.
func (d *Demo) Printf(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fmt.Fprintf(d.out, format+"\n", args...)
}

// Main runs the example that the command line names, and exits if it fails.
func Main(examples map[string]Example) {
	nameServer := flag.String("nameserver", "", "the `host:port` of a running broker's name server; without it the example starts a broker of its own")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "Give any flags, and then one of: %s\n", strings.Join(slices.Sorted(maps.Keys(examples)), ", "))
		flag.PrintDefaults()
	}
	flag.Parse()
	example := examples[flag.Arg(0)]
	if example == nil || flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := Run(ctx, example, *nameServer, os.Stdout)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Run runs an example against a name server, or, given none, against a broker of its own.
func Run(ctx context.Context, example Example, nameServer string, out io.Writer) (err error) {
	if nameServer == "" {
		var own *server.Ephemeral
		if own, err = server.StartEphemeral(ctx, server.EphemeralConfig()); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, own.Close()) }()
		nameServer = own.Server().Addresses().NameServer.String()
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	return example(ctx, New(nameServer, out, client.WithLogger(log)))
}
