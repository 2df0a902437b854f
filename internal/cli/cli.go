// Package cli is the apogee command.
package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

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

// streams has results go to stdout, and questions, progress and errors to stderr.
type streams struct {
	stdin          io.Reader
	stdout, stderr io.Writer
}

// Run runs one command until it is done or ctx ends, and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (code int) {
	out, helped := &streams{stdin, stdout, stderr}, false
	parser := kong.Must(&commands{},
		kong.Name("apogee"),
		kong.Description("A message broker for RocketMQ clients."),
		kong.Writers(stdout, stderr),
		kong.ConfigureHelp(kong.HelpOptions{NoExpandSubcommands: true, Compact: true}),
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
		out.complain(fmt.Errorf("%w; see apogee --help", err))
		return exitUsage
	}
	if err := command.Run(out); err != nil {
		out.complain(err)
		return exitFailure
	}
	return 0
}

func (s *streams) complain(err error) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintf(s.stderr, "apogee: %s\n", printable(line))
	}
}
