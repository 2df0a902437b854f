package cli

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/adminclient"
)

// serverAddress is HOST:PORT, which people also write as a URL.
type serverAddress struct {
	hostPort string
	secure   bool
}

func (a *serverAddress) UnmarshalText(text []byte) error {
	address, secure := strings.CutPrefix(string(text), "https://")
	address = strings.TrimSuffix(strings.TrimPrefix(address, "http://"), "/")
	if host, _, err := net.SplitHostPort(address); err != nil || host == "" || strings.ContainsAny(address, "/?#@") {
		return fmt.Errorf("%q is not HOST:PORT, such as 127.0.0.1:8080", text)
	}
	*a = serverAddress{address, secure}
	return nil
}

type addressFlag struct {
	Server serverAddress `short:"s" default:"127.0.0.1:8080" env:"APOGEE_SERVER" placeholder:"HOST:PORT" help:"The HTTP port of a broker (${default})."`
}

// serverFlags are for a command that calls one server's API.
type serverFlags struct {
	addressFlag
	JSON bool `help:"Print JSON, for scripts."`
	credentialFlags
	dialFlags
}

// client returns one whose calls fail if the credentials cannot be read.
func (f *serverFlags) client() *adminclient.Client {
	c := f.unsignedClient()
	c.Key, c.Broken = f.key()
	return c
}

func (f *serverFlags) unsignedClient() *adminclient.Client {
	return &adminclient.Client{Addresses: []string{f.Server.hostPort}, Dial: f.dial(f.Server.secure)}
}

// clusterFlags are for a command that covers all broker groups.
type clusterFlags struct {
	serverFlags
	Broker string `placeholder:"NAME" help:"Cover only this broker group, not the whole cluster."`
}

func (f *clusterFlags) brokers(ctx context.Context) ([]*adminclient.Client, error) {
	return f.brokersOf(ctx, f.client())
}

func (f *clusterFlags) brokersOf(ctx context.Context, first *adminclient.Client) ([]*adminclient.Client, error) {
	all, err := first.Brokers(ctx)
	if err != nil || f.Broker == "" {
		return all, err
	}
	names := make([]string, len(all))
	for i, c := range all {
		names[i] = c.Broker
	}
	if i := slices.Index(names, f.Broker); i >= 0 {
		return all[i : i+1], nil
	}
	return nil, fmt.Errorf("the cluster has no broker group %q; it has %s", f.Broker, strings.Join(names, ", "))
}

// askAll asks every broker group that the flags cover. A command shows the answers
// that it got, and then fails with the error.
func askAll[T any](ctx context.Context, f *clusterFlags, ask func(*adminclient.Client) (T, error)) ([]adminclient.Answer[T], error) {
	brokers, err := f.brokers(ctx)
	if err != nil {
		return nil, err
	}
	return adminclient.Everywhere(brokers, ask)
}
