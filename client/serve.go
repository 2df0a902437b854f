package client

import "github.com/apogeemq/apogee/internal/wire"

// serve handles a broker's request on the goroutine that reads the connection.
func (c *Client) serve(from *conn, request *wire.Frame) {
	switch request.Code {
	case wire.NotifyConsumersChanged:
		c.members.notify(string(request.Field("consumerGroup")))
	case wire.ResetClientOffsets:
		for _, m := range c.members.all() {
			if m.group == string(request.Field("group")) {
				m.reset(request)
			}
		}
	case wire.CheckTransaction:
		c.checkTransaction(from, keep(request))
	case wire.PushReply:
		c.takeReply(from, keep(request))
		return
	default:
		from.answer(request.Header, wire.NotSupported, "this client does not serve the request")
		return
	}
	from.answer(request.Header, wire.Success, "")
}

// answer replies to a request of the server's.
func (c *conn) answer(request wire.Header, code wire.Code, remark string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !request.IsOneWay() && c.out.size <= maxUnwritten {
		c.queue(func(dst []byte) []byte {
			e := wire.Begin(dst, request.Reply(code, remark))
			return e.End(nil)
		})
	}
}
