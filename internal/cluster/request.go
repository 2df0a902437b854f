package cluster

import (
	"context"
	"errors"
	"net"

	"github.com/apogeemq/apogee/internal/frame"
)

// outcome ends a request that a service has carried out, or starts the data that it sends.
type outcome struct {
	Refusal string `json:"refusal,omitempty"`
	// Leader is who to ask instead.
	Leader string `json:"leader,omitempty"`
}

func sendOutcome(conn net.Conn, err error) {
	var o outcome
	if err != nil {
		o.Refusal = err.Error()
	}
	_ = frame.WriteJSON(conn, o) // If it is lost, the other side finds the stream broken.
}

func readOutcome(conn net.Conn) (o outcome, err error) {
	if err = frame.ReadJSON(conn, maxHelloSize, &o); err == nil && o.Refusal != "" {
		err = errors.New(o.Refusal)
	}
	return o, err
}

// request asks a service that needs to know only who is asking.
func (n *Node) request(ctx context.Context, address, service string) (outcome, error) {
	conn, _, err := n.dial(ctx, Member{Address: address}, service)
	if err != nil {
		return outcome{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	return readOutcome(patientConn{conn})
}
