package grpcapi

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
)

const (
	maxClientsPerConnection = 1024
	// clientSilence is twelve missed heartbeats.
	clientSilence = 2 * time.Minute
)

// The languages, as the header names them, whose clients need something of their own.
const (
	languageNode   = "HTTP" // So Node.js calls itself.
	languagePython = "PYTHON"
)

// client is one producer or consumer object, as seen on one connection.
type client struct {
	conn              *connection
	origin            broker.Origin
	language, version string

	// The connection's lock guards these.
	calls     int
	idleSince time.Time
	dismissed bool

	identified sync.Once
	signed     atomic.Pointer[signedCaller]
	telemetry  atomic.Pointer[telemetry]
	sends      attempts
}

// enter returns the client that makes a call, which must end with leave.
func (c *call) enter() (*client, error) {
	id := header(c.ctx, headerClientID)
	if err := naming.CheckClientID(id); err != nil {
		return nil, refuse(pb.Code_CLIENT_ID_REQUIRED, "in the header %s: %v", headerClientID, err)
	}
	conn := c.conn
	conn.mu.Lock()
	defer conn.mu.Unlock()
	known := conn.clients[id]
	if known == nil {
		if !conn.makeRoomForClient() {
			return nil, c.overLimit("grpc-clients", "a connection may carry %d producers and consumers; close some", maxClientsPerConnection)
		}
		known = newClient(c.ctx, conn, id)
		if known.dismissed = conn.closed; !known.dismissed {
			conn.clients[id] = known
		}
	}
	known.calls++
	return known, nil
}

func newClient(ctx context.Context, conn *connection, id string) *client {
	c := &client{conn: conn, language: fmt.Sprintf("%.16s", header(ctx, headerLanguage)), version: fmt.Sprintf("%.32s", header(ctx, headerVersion))}
	language := c.language
	if language == languageNode {
		language = "NODE_JS"
	}
	c.origin = broker.Origin{ClientID: id, Address: conn.remote.String(), Release: text(strings.TrimSpace("gRPC " + language + " " + c.version))}
	return c
}

func (c *connection) makeRoomForClient() bool {
	if c.clients == nil {
		c.clients = map[string]*client{}
	}
	if len(c.clients) < maxClientsPerConnection {
		return true
	}
	for _, known := range c.clients {
		if known.calls == 0 && time.Since(known.idleSince) > clientSilence {
			c.dismiss(known)
		}
	}
	return len(c.clients) < maxClientsPerConnection
}

func (c *client) leave() {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	if c.calls--; c.calls == 0 {
		c.idleSince = time.Now()
	}
	c.tellIfGone()
}

// dismiss needs the connection's lock.
func (c *connection) dismiss(known *client) {
	if !known.dismissed {
		known.dismissed = true
		delete(c.clients, known.origin.ClientID)
		known.tellIfGone()
	}
}

// tellIfGone waits for the last call, since a send makes the broker remember its client again.
func (c *client) tellIfGone() {
	if c.dismissed && c.calls == 0 {
		c.conn.server.Broker.ProducerGone(c)
	}
}

// Address implements broker.Producer.
func (c *client) Address() netip.AddrPort { return c.conn.remote }

// CheckTransaction implements broker.Producer.
func (c *client) CheckTransaction(half message.Stored) bool {
	t := c.telemetry.Load()
	return t != nil && t.ask(half)
}

// DeliverReply implements broker.Producer.
func (c *client) DeliverReply(_ message.Stored, done func(error)) {
	done(fmt.Errorf("%w: gRPC clients take no replies", broker.ErrOffline))
}
