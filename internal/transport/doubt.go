package transport

import "github.com/apogeemq/apogee/internal/wire"

// MayRefuse reports false for the request of WithoutRefusal, while its handler runs.
func (c *Conn) MayRefuse(request wire.Header) bool {
	doubted := c.unrefusable.Load()
	return doubted == nil || doubted.Opaque != request.Opaque || request.IsOneWay()
}

// WithoutRefusal runs the handler of a request that may have been carried out before.
// If that refuses it through Answer, the connection hangs up instead.
func (c *Conn) WithoutRefusal(request wire.Header, handle func()) {
	c.unrefusable.Store(&request)
	defer c.unrefusable.Store(nil)
	handle()
}
