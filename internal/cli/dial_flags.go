package cli

import (
	"context"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/door"
)

const dialPatience = 5 * time.Second

// dialFlags say how a command secures its connections to brokers.
type dialFlags struct {
	TLS               bool   `name:"tls" env:"APOGEE_TLS" help:"Use TLS, as --tls-ca and --tls-cert imply."`
	TLSCA             string `name:"tls-ca" env:"APOGEE_TLS_CA" placeholder:"FILE" help:"The authorities that sign the brokers' certificates (the system's)."`
	TLSCert           string `name:"tls-cert" env:"APOGEE_TLS_CERT" placeholder:"FILE" help:"A client certificate as PEM."`
	TLSKey            string `name:"tls-key" env:"APOGEE_TLS_KEY" placeholder:"FILE" help:"The client certificate's private key as PEM."`
	ClusterSecretFile string `env:"APOGEE_CLUSTER_SECRET_FILE" placeholder:"FILE" help:"Act as a member of the cluster, with an operator's rights. APOGEE_CLUSTER_SECRET may hold the secret instead."`
	ClusterCA         string `name:"cluster-ca" env:"APOGEE_CLUSTER_CA" placeholder:"FILE" help:"Act as a member of the cluster, by a --tls-cert from this authority."`
}

// dial returns what opens connections, with TLS if secure is set or the flags ask for it.
func (f *dialFlags) dial(secure bool) door.Dial {
	config := door.Config{
		Security: door.Security{
			CertFile: f.TLSCert, KeyFile: f.TLSKey, CAFile: f.TLSCA,
			SecretFile: f.ClusterSecretFile, Secret: os.Getenv(door.SecretVariable), ClusterCAFile: f.ClusterCA,
		},
		Dial: new(net.Dialer).DialContext, Log: slog.New(slog.DiscardHandler),
	}
	if secure || f.TLS || f.TLSCA != "" || f.TLSCert != "" {
		config.Mode = door.Enforcing
	}
	load := sync.OnceValues(func() (*door.Keeper, error) { return door.NewKeeper(config) })
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		keeper, err := load()
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, dialPatience)
		defer cancel()
		if keeper.KnowsMembers() {
			return keeper.DialMember(ctx, network, address)
		}
		return keeper.Dial(ctx, network, address)
	}
}
