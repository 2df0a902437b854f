// Package grpcapi serves the broker to RocketMQ 5's gRPC clients. It only
// translates: requests into calls, and results and errors into replies.
//
// No call depends on an earlier one. After a restart some clients take minutes to
// state their settings again, and send and receive meanwhile.
package grpcapi

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/nameserver"
	"github.com/apogeemq/apogee/internal/share"
)

const (
	maxCallsPerConnection = 1024
	maxHeaderSize         = 16 << 10
	// maxLongCalls bounds the receives and telemetry streams of all connections.
	maxLongCalls = 50_000
	// maxBytesInFlight bounds the large requests that are being read or served.
	maxBytesInFlight = 256 << 20

	// A call may send streamWindow before it is read. Fixed windows also spare the
	// pings by which gRPC would size them.
	streamWindow     = 64 << 10
	connectionWindow = 8 << 20
	// workers keep their grown stacks from call to call. Most of the time they wait for the disk.
	workers = 256

	handshakePatience = 10 * time.Second
	stopPatience      = 2 * time.Second
	// A connection that has been silent for pingAfter has pingPatience to show that it is alive.
	pingAfter, pingPatience = 30 * time.Second, 20 * time.Second
)

// Config is all that a Server needs.
type Config struct {
	Broker *broker.Broker
	Book   *advertise.Book
	Sites  *nameserver.Sites
	// DialFor connects to another broker group on behalf of a client.
	DialFor func(ctx context.Context, address string, client netip.AddrPort) (net.Conn, error)
	Log     *slog.Logger
}

// Server serves the connections of the member that leads.
type Server struct {
	Config
	grpc     *grpc.Server
	serving  sync.WaitGroup
	stopping context.Context
	stop     context.CancelFunc

	longCalls, bytesInFlight share.Pool
	failures                 rate.Sometimes
}

// NewServer returns a server that has no listener yet.
func NewServer(config Config) *Server {
	s := &Server{Config: config, failures: rate.Sometimes{First: 20, Interval: time.Second}}
	s.longCalls.Limit, s.bytesInFlight.Limit = maxLongCalls, maxBytesInFlight
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.grpc = grpc.NewServer(
		grpc.ForceServerCodecV2(newCodec()),
		grpc.UnknownServiceHandler(s.unsupported),
		grpc.MaxRecvMsgSize(maxSendSize),
		grpc.MaxHeaderListSize(maxHeaderSize),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.NumStreamWorkers(workers),
		grpc.ConnectionTimeout(handshakePatience),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingPatience}),
		// By default gRPC hangs up on a client that pings while it has no call open, as Java's does.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
	)
	s.grpc.RegisterService(s.service(), nil)
	return s
}

// Serve takes connections from a listener until Stop, which closes it. They must be of type *door.Conn.
func (s *Server) Serve(from net.Listener) {
	s.serving.Go(func() {
		if err := s.grpc.Serve(listener{from, s}); err != nil && s.stopping.Err() == nil {
			s.Log.Error("the gRPC port takes no more connections", "error", err)
		}
	})
}

// Stop ends the calls that wait, lets the others finish, and closes all connections.
func (s *Server) Stop() {
	s.stop()
	defer time.AfterFunc(stopPatience, s.grpc.Stop).Stop()
	s.grpc.GracefulStop()
	s.serving.Wait()
}
