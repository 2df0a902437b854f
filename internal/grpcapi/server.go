// Package grpcapi serves the broker to RocketMQ 5's gRPC clients. It only
// translates: requests into calls, and results and errors into replies.
//
// No call depends on an earlier one. After a restart some clients take minutes to
// state their settings again, and send and receive meanwhile.
//
// A call finds its entry in methods.go. call.go admits the caller and reads the request,
// needs.go checks the rights, and the method's handler answers through reply.go. gRPC
// does not bound the memory of all calls together, so intake.go and memory.go do.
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
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"

	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/nameserver"
	"github.com/apogeemq/apogee/internal/share"
)

const (
	maxCallsPerConnection = 1024
	maxHeaderSize         = 16 << 10

	// A call may send streamWindow before it is read. Fixed windows also spare the
	// pings by which gRPC would size them.
	streamWindow     = 64 << 10
	connectionWindow = 8 << 20
	// workers keep their grown stacks from call to call. Most of the time they wait for the disk.
	// A long call takes one for its length, and a call that finds none gets a goroutine of its own.
	workers = 256

	handshakePatience = 10 * time.Second
	stopPatience      = 2 * time.Second
	// A connection that has been silent for pingAfter has pingPatience to show that it is alive.
	pingAfter, pingPatience = 30 * time.Second, 20 * time.Second
)

// Config is all that Serve needs.
type Config struct {
	Broker *broker.Broker
	Book   *advertise.Book
	Sites  *nameserver.Sites
	// DialFor connects to another broker group on behalf of a client.
	DialFor func(ctx context.Context, address string, client netip.AddrPort) (net.Conn, error)
	Log     *slog.Logger
}

// server is what all calls share.
type server struct {
	Config
	longCalls     longCalls
	bytesInFlight share.Pool
	smallBytes    share.Pool
	logLimit      rate.Sometimes // Keeps clients from filling the log.
}

func newServer(config Config) *server {
	s := &server{Config: config, logLimit: rate.Sometimes{First: 20, Interval: time.Second}}
	s.longCalls.places.Limit, s.bytesInFlight.Limit, s.smallBytes.Limit = maxLongCalls, maxBytesInFlight, maxSmallBytes
	return s
}

// Serve serves a listener's connections, which are of type *door.Conn. When ctx ends
// it ends the calls that wait, lets the others finish, and closes everything.
func Serve(ctx context.Context, from net.Listener, config Config) {
	defer from.Close()
	defer context.AfterFunc(ctx, func() { from.Close() })()
	// A port that nobody uses costs no workers.
	first, err := from.Accept()
	if err != nil {
		return
	}
	s := newServer(config)
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { s.watchLongCalls(ctx) })
	g := s.newGRPC()
	if err := g.Serve(&listener{from, s, first}); ctx.Err() == nil {
		s.Log.Error("the gRPC port takes no more connections", "error", err)
		<-ctx.Done()
	}
	defer time.AfterFunc(stopPatience, g.Stop).Stop()
	g.GracefulStop()
}

func (s *server) newGRPC() *grpc.Server {
	g := grpc.NewServer(
		grpc.ForceServerCodecV2(newCodec()),
		experimental.BufferPool(buffers),
		grpc.UnknownServiceHandler(s.unsupported),
		grpc.MaxRecvMsgSize(maxSendSize),
		grpc.MaxHeaderListSize(maxHeaderSize),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.WriteBufferSize(writeBuffer),
		grpc.NumStreamWorkers(workers),
		grpc.ConnectionTimeout(handshakePatience),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingPatience}),
		// By default gRPC hangs up on a client that pings while it has no call open, as Java's does.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
	)
	g.RegisterService(s.service(), nil)
	return g
}
