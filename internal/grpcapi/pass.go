package grpcapi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/nameserver"
)

const passPatience = 10 * time.Second

// passOn has another broker group answer a call. That one checks the caller's own signature.
func (c *call) passOn(owner, method string, r, reply proto.Message) error {
	if header(c.ctx, headerPassedOn) != "" {
		return fmt.Errorf("%w: the broker groups disagree on where topic %s is; try again in a moment", broker.ErrUnavailable, c.topic)
	}
	pass, err := c.passTo(owner)
	if err != nil {
		return err
	}
	headers := metadata.Pairs(headerPassedOn, c.Broker.Name())
	for _, name := range []string{headerClientID, headerLanguage, headerVersion, headerNamespace, headerDate, headerAuthorization} {
		headers.Set(name, header(c.ctx, name))
	}
	ctx, cancel := context.WithTimeout(metadata.NewOutgoingContext(c.ctx, headers), passPatience)
	defer cancel()
	if err := pass.Invoke(ctx, pb.Path(method), r, reply); err != nil {
		return refuse(pb.Code_HA_NOT_AVAILABLE, "the message belongs to broker group %s, which does not answer: %v", owner, err)
	}
	return c.reply(reply)
}

// passTo returns a connection that lives as long as the client's. So the other group
// learns the client's address, and when its sends are in doubt.
func (c *call) passTo(owner string) (*grpc.ClientConn, error) {
	conn, topic := c.conn, c.topic
	if _, err := conn.siteOf(c.ctx, topic, owner); err != nil {
		return nil, err
	}
	conn.mu.Lock()
	defer conn.mu.Unlock()
	if conn.closed {
		return nil, broker.ErrUnavailable
	}
	if pass := conn.passes[owner]; pass != nil {
		return pass, nil
	}
	pass, err := grpc.NewClient("passthrough:///"+owner,
		grpc.WithTransportCredentials(insecure.NewCredentials()), // DialFor does the TLS.
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return conn.dial(ctx, topic, owner) }),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 2, MaxDelay: time.Second}, MinConnectTimeout: passPatience}),
	)
	if err != nil {
		return nil, err
	}
	if conn.passes == nil {
		conn.passes = map[string]*grpc.ClientConn{}
	}
	conn.passes[owner] = pass
	return pass, nil
}

// siteOf returns another group as this broker reaches it.
func (c *connection) siteOf(ctx context.Context, topic, owner string) (nameserver.Site, error) {
	sites, err := c.server.Sites.Of(ctx, topic, c.local.Addr(), c.local.Addr())
	if err != nil {
		return nameserver.Site{}, err
	}
	at := slices.IndexFunc(sites, func(s nameserver.Site) bool { return s.Group == owner })
	if at < 0 {
		return nameserver.Site{}, refuse(pb.Code_HA_NOT_AVAILABLE, "the message belongs to broker group %.100q, which is down or does not have topic %s", owner, topic)
	}
	return sites[at], nil
}

func (c *connection) dial(ctx context.Context, topic, owner string) (net.Conn, error) {
	site, err := c.siteOf(ctx, topic, owner)
	for _, address := range site.Addresses {
		conn, failure := c.server.DialFor(ctx, address, c.remote)
		if failure == nil {
			return conn, nil
		}
		err = errors.Join(err, failure)
	}
	return nil, err
}
