package cli

import (
	"log/slog"
	"os"

	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/server"
)

// doorFlags are serve's flags for its ports.
type doorFlags struct {
	GRPCPort  *uint16 `name:"grpc-port" placeholder:"PORT" help:"The port for RocketMQ 5's gRPC clients (8081); 0 picks a free one, which is the default if the broker port is not 10911."`
	KafkaPort *uint16 `placeholder:"PORT" help:"The port for Kafka's clients (9092); 0 picks a free one, which is the default if the broker port is not 10911."`
	securityFlags
}

func (f *doorFlags) doors(log *slog.Logger) server.Doors {
	return server.Doors{GRPCPort: f.GRPCPort, KafkaPort: f.KafkaPort, Security: f.security(log), MaxConnections: int(f.MaxConnections)}
}

// securityFlags are for a broker and for a name server.
type securityFlags struct {
	TLSMode           door.Mode      `name:"tls-mode" enum:"permissive,enforcing,mutual" default:"permissive" placeholder:"MODE" help:"permissive serves TLS and clear text on every port, enforcing only TLS, and mutual also demands a client certificate (${default})."`
	TLSCert           string         `name:"tls-cert" placeholder:"FILE" help:"The certificate chain as PEM, which is read again when it changes (a self-signed one)."`
	TLSKey            string         `name:"tls-key" placeholder:"FILE" help:"The certificate's private key as PEM."`
	TLSCA             string         `name:"tls-ca" placeholder:"FILE" help:"The authorities that sign the certificates of clients, and of the servers that this one calls."`
	ClusterSecretFile string         `placeholder:"FILE" help:"The secret by which brokers and name servers know each other. APOGEE_CLUSTER_SECRET may hold it instead."`
	ClusterCA         string         `name:"cluster-ca" placeholder:"FILE" help:"In place of a secret: whoever has a certificate from this authority is a member."`
	Balancers         []addressRange `placeholder:"RANGE" help:"The load balancers, which must begin each connection with a PROXY header."`
	MaxConnections    uint32         `placeholder:"N" help:"The most connections of clients (50000, or what the limit on open files allows)."`
}

func (f *securityFlags) security(log *slog.Logger) door.Security {
	// One shell may set it for the commands, so it is no error. But it looks like the server's switch.
	if os.Getenv("APOGEE_TLS") != "" && f.TLSMode == door.Permissive {
		log.Warn("APOGEE_TLS is for the commands that call a server, and this one serves clear text as well as TLS; to refuse clear text, set APOGEE_TLS_MODE=enforcing")
	}
	return door.Security{
		Mode: f.TLSMode, CertFile: f.TLSCert, KeyFile: f.TLSKey, CAFile: f.TLSCA,
		SecretFile: f.ClusterSecretFile, Secret: os.Getenv(door.SecretVariable), ClusterCAFile: f.ClusterCA,
		Balancers: rangesOf(f.Balancers),
	}
}
