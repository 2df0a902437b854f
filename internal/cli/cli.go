// Package cli is the apogee command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/apogeemq/apogee/internal/reshape"
	"github.com/apogeemq/apogee/internal/server"
)

// Exit codes.
const (
	exitFailure = 1
	exitUsage   = 2
)

type commands struct {
	Serve      serveCommand      `cmd:"" group:"Run" help:"Run the broker and its name server."`
	Demo       demoCommand       `cmd:"" group:"Run" help:"Run a throw-away broker with a small shop's traffic, to look around."`
	Nameserver nameserverCommand `cmd:"" group:"Run" help:"Run a name server for several broker groups."`

	Send        sendCommand        `cmd:"" group:"Messages" help:"Send a message, or those on standard input."`
	Consume     consumeCommand     `cmd:"" group:"Messages" help:"Print a topic's messages."`
	Message     messageCommand     `cmd:"" group:"Messages" help:"Find messages by id, key or time."`
	Trace       traceCommand       `cmd:"" group:"Messages" help:"Show where a message is, and what each group has done with it."`
	Timer       timerCommand       `cmd:"" group:"Messages" help:"List and recall timed messages."`
	Transaction transactionCommand `cmd:"" group:"Messages" help:"List and settle transactions."`
	DLQ         dlqCommand         `cmd:"" name:"dlq" group:"Messages" help:"List, export and replay dead letters."`

	Topic   topicCommand   `cmd:"" group:"Administer" help:"List, create, change and delete topics."`
	Group   groupCommand   `cmd:"" group:"Administer" help:"Watch, pause and reset consumer groups."`
	Doctor  doctorCommand  `cmd:"" group:"Administer" help:"Find what makes consumers lose, repeat or wait for messages, with the cures."`
	Account accountCommand `cmd:"" group:"Administer" help:"Create accounts, give them rights and rotate their keys."`
	Audit   auditCommand   `cmd:"" group:"Administer" help:"List changes, exports and refusals."`
	Broker  brokerCommand  `cmd:"" group:"Administer" help:"List and drain broker groups."`
	Cluster clusterCommand `cmd:"" group:"Administer" help:"Found a replicated group, see its members and change them."`
	Backup  backupCommand  `cmd:"" group:"Administer" help:"Copy a running broker's data into a new directory."`

	Bench      benchCommand      `cmd:"" group:"Tools" help:"Load any RocketMQ-compatible broker, and print rates and latencies."`
	Import     importCommand     `cmd:"" group:"Tools" help:"Move from RocketMQ: convert its files, copy its topics and groups, and see what is left there."`
	Check      checkCommand      `cmd:"" group:"Tools" help:"Verify the data of a stopped broker."`
	Health     healthCommand     `cmd:"" group:"Tools" help:"Exit with 0 if a broker is ready for clients, for a probe."`
	Completion completionCommand `cmd:"" group:"Tools" help:"Print the lines that make a shell complete commands, topics and groups."`
	Version    versionCommand    `cmd:"" group:"Tools" help:"Print the version."`
}

var errInterrupted = errors.New("interrupted")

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
		kong.Description("A message broker for RocketMQ and Kafka clients."),
		kong.Writers(stdout, stderr),
		kong.ConfigureHelp(kong.HelpOptions{NoExpandSubcommands: true, Compact: true}),
		kong.Exit(func(int) { helped = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.KindMapper(reflect.String, kong.MapperFunc(decodeVerbatim)),
		defaults(),
		withoutOtherCommands(args),
	)
	if completeLine(ctx, parser); helped {
		return 0
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if helped {
		return 0
	}
	if err != nil {
		out.complain(fmt.Errorf("%w; see %s --help", err, commandIn(err)))
		return exitUsage
	}
	if err := command.Run(out); err != nil {
		out.complain(err)
		return exitFailure
	}
	return 0
}

// withoutOtherCommands spares a start the building of all the grammar, which takes longer than most commands.
func withoutOtherCommands(args []string) kong.Option {
	var others []string
	all := reflect.TypeFor[commands]()
	for field := range all.Fields() {
		if len(args) == 0 || strings.ToLower(field.Name) != args[0] {
			others = append(others, field.Name)
		}
	}
	if len(others) == all.NumField() {
		return kong.IgnoreFields()
	}
	return kong.IgnoreFields(`^commands\.(` + strings.Join(others, "|") + `)$`)
}

func (s *streams) complain(err error) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintf(s.stderr, "apogee: %s\n", printable(line))
	}
}

// commandIn returns as much of a command's name as was understood.
func commandIn(err error) (name string) {
	if failure, ok := errors.AsType[*kong.ParseError](err); ok && failure.Context != nil {
		for node := failure.Context.Selected(); node != nil && node.Parent != nil; node = node.Parent {
			name = " " + node.Name + name
		}
	}
	return "apogee" + name
}

// defaults are those that other packages define.
func defaults() kong.Vars {
	c := server.DefaultConfig()
	return kong.Vars{
		"dataDir": c.DataDir, "ip": c.IP.String(), "retention": fmt.Sprintf("%gh", c.Retention.Hours()),
		"maxHeld": humanize.IBytes(uint64(c.MaxHeld)), "delayLevels": c.DelayLevels.String(),
		"nameServerPort": fmt.Sprint(c.NameServerPort), "brokerPort": fmt.Sprint(c.BrokerPort), "httpPort": fmt.Sprint(c.HTTPPort),
		"brokerName": c.Names.BrokerName, "clusterName": c.Names.Cluster,
		"routeLife": reshape.DefaultRouteLife.String(), "patience": fmt.Sprintf("%gm", reshape.DefaultPatience.Minutes()), "pausePatience": reshape.DefaultPausePatience.String(),
	}
}
