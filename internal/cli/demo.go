package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/apogeemq/apogee/internal/demo"
	"github.com/apogeemq/apogee/internal/server"
)

type demoCommand struct {
	FreePorts bool `help:"Leave the usual ports alone, and take any that are free."`
}

const demoWelcome = `Apogee is running with a small shop: orders in order, payments as transactions, and timeouts.

  The console   %[1]s

Things to try:

  1. Where is %[2]s? The warehouse fails at it three times, and gives it up.
       %[1]s/search?q=%[2]s
  2. Its article is back in stock. Replay the dead letter, and trace the order again.
       %[1]s/dead-letters/%[3]s
  3. One group falls behind. See why, and resume it.
       %[1]s/groups/%[4]s

From another terminal, or with your own RocketMQ client and the name server %[5]s:

  apogee trace %[2]s%[6]s
  apogee consume orders --from end%[7]s

Ctrl-C stops it and removes its data.
`

func (c *demoCommand) Run(ctx context.Context, out *streams) (err error) {
	// Closing the terminal tidies up too.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	dir, err := os.MkdirTemp("", "apogee-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	config := demo.Config(dir)
	config.Log = (&logFlags{LogLevel: slog.LevelError}).logger(out.stderr)
	usual := config
	if c.FreePorts {
		config.NameServerPort, config.BrokerPort, config.HTTPPort = 0, 0, 0
	}
	d, err := demo.Start(ctx, config)
	if err != nil {
		return err
	}
	welcome(out, d.Server.Addresses(), usual)
	select {
	case <-ctx.Done():
	case <-d.Server.Failed():
	}
	return d.Close()
}

func welcome(out *streams, at server.Addresses, usual server.Config) {
	var serverFlag, nameServerFlag string
	if at.HTTP.Port() != usual.HTTPPort {
		serverFlag, nameServerFlag = " --server "+at.HTTP.String(), " --nameserver "+at.NameServer.String()
	}
	fmt.Fprintf(out.stdout, demoWelcome, "http://"+at.HTTP.String(), demo.PoisonedKey, demo.Warehouse, demo.Analytics, at.NameServer, serverFlag, nameServerFlag)
}
