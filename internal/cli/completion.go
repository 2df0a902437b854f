package cli

import (
	"context"
	"io"
	"iter"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// The shell runs apogee itself for each completion, with the line in COMP_LINE.
var completionScripts = map[string]string{
	"bash": "complete -o default -C apogee apogee\n",
	"zsh":  "(( $+functions[compdef] )) || { autoload -U compinit && compinit }\nautoload -U +X bashcompinit && bashcompinit\ncomplete -o default -C apogee apogee\n",
	"fish": "complete -f -c apogee -a '(COMP_LINE=(commandline -cp) apogee)'\n",
}

func (c *completionCommand) Run(out *streams) error {
	_, err := io.WriteString(out.stdout, completionScripts[c.Shell])
	return err
}

// completeLine answers the shell, if it is the shell that asks.
func completeLine(ctx context.Context, parser *kong.Kong) {
	kongplete.Complete(parser,
		kongplete.WithPredictor("topic", predictNames(ctx, (*adminclient.Client).Topics, func(t admin.Topic) string { return t.Name })),
		kongplete.WithPredictor("group", predictNames(ctx, (*adminclient.Client).Groups, func(g admin.Group) string { return g.Name })),
	)
}

// predictNames asks the broker, and offers nothing if that fails or takes long.
func predictNames[T any](ctx context.Context, list func(*adminclient.Client, context.Context, url.Values) iter.Seq2[T, error], name func(T) string) complete.Predictor {
	return complete.PredictFunc(func(args complete.Args) (names []string) {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		// A predictor is shown only the words after its subcommand. The other flags come from their variables.
		var line []string
		if at := slices.IndexFunc(args.Completed, func(word string) bool { return word == "--server" || word == "-s" }); at >= 0 && at+1 < len(args.Completed) {
			line = args.Completed[at : at+2]
		}
		var flags serverFlags
		if _, err := kong.Must(&flags).Parse(line); err != nil || strings.HasPrefix(args.Last, "-") {
			return nil
		}
		for item, err := range list(flags.client(), ctx, parameters("prefix", args.Last)) {
			if err != nil || len(names) == admin.MaxPage {
				break
			}
			names = append(names, printable(name(item)))
		}
		return names
	})
}
