package server

import (
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http2"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/transport"
)

const (
	maxConnections = 50_000
	// The HTTP port, and handshakes on the peer port, each have so many of their own.
	maxSideConnections = 1024
	// keptDescriptors are for the log and the state, whatever clients do.
	keptDescriptors = 256
)

// Doors are the settings of a server's ports.
type Doors struct {
	// For these ports, 0 means any. So does nil, but beside the usual broker port it means the usual one.
	GRPCPort, KafkaPort *uint16
	Security            door.Security
	// MaxConnections is lowered to fit the limit on open files. 0 means 50,000.
	MaxConnections int
}

// doorway is the keeper of a process with its kinds of port. A flood on one kind
// leaves room on the others, so operators and peers always get in.
type doorway struct {
	*door.Keeper
	remoting, grpc, kafka, web, peer door.Port
}

func newDoorway(c door.Config, wanted int) (doorway, error) {
	descriptors := descriptorLimit()
	descriptors -= min(keptDescriptors, descriptors/2)
	side := min(maxSideConnections, descriptors/8)
	clients := door.NewRoom("connections", int(min(descriptors-2*side, uint64(cmp.Or(wanted, maxConnections)))))
	keeper, err := door.NewKeeper(c)
	return doorway{
		Keeper: keeper,
		// Java connects to its name servers long before it asks them anything.
		remoting: door.Port{Room: clients, Silence: transport.IdleLimit, Refuse: transport.Refuse},
		grpc:     door.Port{Room: clients, Silence: headerPatience, Refuse: refuseGRPC, Protocol: http2.NextProtoTLS},
		// Kafka's protocol has no refusal that fits every request, so the reason is only logged.
		kafka: door.Port{Room: clients, Silence: transport.IdleLimit, Refuse: func(net.Conn, error) {}},
		web:   door.Port{Kind: door.ForWeb, Room: door.NewRoom("http-connections", int(side)), Silence: headerPatience, Refuse: refuseHTTP},
		peer:  door.Port{Kind: door.ForMembers, Room: door.NewRoom("peer-handshakes", int(side)), Silence: 2 * time.Second, Refuse: cluster.Refuse},
	}, err
}

func (s *Server) openDoors() (err error) {
	c := &s.config
	s.doors, err = newDoorway(door.Config{Security: c.Security, Closed: s.hasAccounts, Refused: c.Metrics.Refused, Dial: c.Dial, Log: c.Log}, c.MaxConnections)
	if err != nil {
		return err
	}
	if err := s.mayTrustAnyone(); err != nil && s.lacksSecret() {
		return err
	}
	s.doors.peer.Admit, s.ports.doors = s.admitPeer, &s.doors
	return s.ports.open(c)
}

func refuseHTTP(conn net.Conn, reason error) {
	text := reason.Error() + "\n"
	answer := http.Response{
		StatusCode: http.StatusServiceUnavailable, ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Header: http.Header{"Content-Type": {"text/plain; charset=utf-8"}}, ContentLength: int64(len(text)), Body: io.NopCloser(strings.NewReader(text)),
	}
	// A client takes an answer that comes before its request for a broken connection.
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		_ = answer.Write(conn) // Nothing depends on its arrival.
	}
}

func refuseGRPC(conn net.Conn, reason error) {
	code, frames := http2.ErrCodeInadequateSecurity, http2.NewFramer(conn, nil)
	if errors.Is(reason, door.ErrFull) {
		code = http2.ErrCodeRefusedStream
	}
	if frames.WriteSettings() == nil {
		_ = frames.WriteGoAway(0, code, []byte(reason.Error())) // Nothing depends on its arrival.
	}
}
