package cli

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/apogeemq/apogee/internal/server"
)

// ephemeralAddresses is the one line that an ephemeral broker prints.
type ephemeralAddresses struct {
	NameServer string `json:"nameserver"`
	Broker     string `json:"broker"`
	GRPC       string `json:"grpc"`
	Kafka      string `json:"kafka"`
	HTTP       string `json:"http"`
}

// serveEphemeral takes a free port wherever the command line names none.
func serveEphemeral(ctx context.Context, line *kong.Context, config server.Config, out *streams) error {
	given := func(flag string) bool {
		return slices.ContainsFunc(line.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == flag })
	}
	if given("data-dir") {
		return errors.New("--ephemeral throws its data away, so it takes no --data-dir; leave one of them out")
	}
	for flag, port := range map[string]*uint16{"nameserver-port": &config.NameServerPort, "broker-port": &config.BrokerPort, "http-port": &config.HTTPPort} {
		if !given(flag) {
			*port = 0
		}
	}
	e, err := server.StartEphemeral(ctx, config)
	if err != nil {
		return err
	}
	at := e.Server().Addresses()
	if err = json.NewEncoder(out.stdout).Encode(ephemeralAddresses{at.NameServer.String(), at.Broker.String(), at.GRPC.String(), at.Kafka.String(), at.HTTP.String()}); err == nil {
		select {
		case <-ctx.Done():
		case <-e.Server().Failed():
		}
	}
	return errors.Join(err, e.Close())
}
