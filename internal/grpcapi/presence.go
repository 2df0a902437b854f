package grpcapi

import (
	"github.com/apogeemq/apogee/internal/dispatch"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
)

func (c *call) heartbeat(r *pb.HeartbeatRequest) error {
	if c.group != "" && r.ClientType != pb.ClientType_PRODUCER {
		if err := c.joinAndWait(dispatch.Consumer{Group: c.group, Origin: c.client.origin, Push: r.ClientType == pb.ClientType_PUSH_CONSUMER}); err != nil {
			return err
		}
	}
	return c.reply(&pb.HeartbeatResponse{Status: statusOK})
}

func (c *call) terminate(*pb.NotifyClientTerminationRequest) error {
	if c.group != "" {
		c.Broker.Dispatcher().Leave(c.group, c.client.origin.ClientID)
	}
	c.conn.mu.Lock()
	c.conn.dismiss(c.client)
	c.conn.mu.Unlock()
	return c.reply(&pb.NotifyClientTerminationResponse{Status: statusOK})
}
