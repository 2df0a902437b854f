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

// tlsFlags say how a command secures its connections to brokers.
type tlsFlags struct {
	TLS     bool   `name:"tls" env:"APOGEE_TLS" help:"Use TLS, as --tls-ca and --tls-cert imply."`
	TLSCA   string `name:"tls-ca" env:"APOGEE_TLS_CA" placeholder:"FILE" help:"The authorities that sign the brokers' certificates (the system's)."`
	TLSCert string `name:"tls-cert" env:"APOGEE_TLS_CERT" placeholder:"FILE" help:"A client certificate as PEM."`
	TLSKey  string `name:"tls-key" env:"APOGEE_TLS_KEY" placeholder:"FILE" help:"The client certificate's private key as PEM."`
}

func (f *tlsFlags) security(secure bool) door.Security {
	s := door.Security{CertFile: f.TLSCert, KeyFile: f.TLSKey, CAFile: f.TLSCA}
	if secure || f.TLS || f.TLSCA != "" || f.TLSCert != "" {
		s.Mode = door.Enforcing
	}
	return s
}

// dial returns what opens connections, with TLS if secure is set or the flags ask for it.
func (f *tlsFlags) dial(secure bool) door.Dial { return dialWith(f.security(secure)) }

// dialFlags also let a command prove itself as a member, which the admin API takes for an operator.
type dialFlags struct {
	tlsFlags
	ClusterSecretFile string `env:"APOGEE_CLUSTER_SECRET_FILE" placeholder:"FILE" help:"Act as a member of the cluster, with an operator's rights. APOGEE_CLUSTER_SECRET may hold the secret instead."`
	ClusterCA         string `name:"cluster-ca" env:"APOGEE_CLUSTER_CA" placeholder:"FILE" help:"Act as a member of the cluster, by a --tls-cert from this authority."`
}

func (f *dialFlags) dial(secure bool) door.Dial {
	s := f.security(secure)
	s.SecretFile, s.Secret, s.ClusterCAFile = f.ClusterSecretFile, os.Getenv(door.SecretVariable), f.ClusterCA
	return dialWith(s)
}

func dialingKeeper(security door.Security) (*door.Keeper, error) {
	return door.NewKeeper(door.Config{Security: security, Dial: new(net.Dialer).DialContext, Log: slog.New(slog.DiscardHandler)})
}

func dialWith(security door.Security) door.Dial {
	load := sync.OnceValues(func() (*door.Keeper, error) { return dialingKeeper(security) })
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
