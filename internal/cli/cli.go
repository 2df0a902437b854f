// Package cli is the apogee command.
package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/alecthomas/kong"
)

// Exit codes.
const (
	exitFailure = 1
	exitUsage   = 2
)

type commands struct {
	Serve   serveCommand   `cmd:"" help:"Run the broker and its name server."`
	Bench   benchCommand   `cmd:"" help:"Load any RocketMQ-compatible broker, and print rates and latencies."`
	Check   checkCommand   `cmd:"" help:"Verify the data of a stopped broker."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

type streams struct{ stdout, stderr io.Writer }

// Run runs one command until it is done or ctx ends, and returns its exit code.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) (code int) {
	helped := false
	parser := kong.Must(&commands{},
		kong.Name("apogee"),
		kong.Description("A message broker for RocketMQ clients."),
		kong.Writers(stdout, stderr),
		kong.Exit(func(int) { helped = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
		serveDefaults(),
	)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if helped {
		return 0
	}
	if err != nil {
		fmt.Fprintf(stderr, "apogee: %v; see apogee --help\n", err)
		return exitUsage
	}
	if err := command.Run(&streams{stdout, stderr}); err != nil {
		fmt.Fprintf(stderr, "apogee: %v\n", err)
		return exitFailure
	}
	return 0
}
