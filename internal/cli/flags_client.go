package cli

import (
	"log/slog"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/bench"
)

// clientFlags are for a command that is an ordinary client.
type clientFlags struct {
	NameServer string `name:"nameserver" short:"n" default:"127.0.0.1:9876" env:"NAMESRV_ADDR" placeholder:"HOST:PORT" help:"A name server of Apogee or RocketMQ, or several with commas (${default})."`
	connectionFlags
}

// connectionFlags are what a Remoting port may demand.
type connectionFlags struct {
	credentialFlags
	tlsFlags
}

func (f *connectionFlags) access() (bench.Access, error) {
	// A client would take a missing file for a server that is down, and keep trying.
	if _, err := dialingKeeper(f.security(false)); err != nil {
		return bench.Access{}, err
	}
	access := bench.Access{Dial: f.dial(false)}
	key, err := f.key()
	if key != nil {
		access.AccessKey, access.SecretKey = key.ID, string(key.Secret)
	}
	return access, err
}

func (f *clientFlags) connect(out *streams) (*client.Client, error) {
	access, err := f.access()
	if err != nil {
		return nil, err
	}
	log := slog.New(slog.NewTextHandler(out.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return client.New(f.NameServer, client.WithLogger(log), client.WithDialer(access.Dial), client.WithCredentials(access.AccessKey, access.SecretKey))
}
