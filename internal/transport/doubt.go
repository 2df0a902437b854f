package transport

import "github.com/apogeemq/apogee/internal/wire"

// MayRefuse reports false for the request of WithoutRefusal, while its handler runs.
func (c *Conn) MayRefuse(request wire.Header) bool {
	doubted := c.unrefusable.Load()
	return doubted == nil || doubted.Opaque != request.Opaque || request.IsOneWay()
}
