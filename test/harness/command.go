package harness

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

// Main parses the arguments into command and calls its Run. A signal only ends the
// context that Run is given, so that it can stop its brokers and remove their data.
func Main(command any, options ...kong.Option) {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	parsed := kong.Parse(command, append(options, kong.BindTo(ctx, (*context.Context)(nil)))...)
	err := parsed.Run()
	stop()
	parsed.FatalIfErrorf(err)
}
