package admin

import (
	"context"
	"net/url"

	"github.com/apogeemq/apogee/internal/trace"
)

// Redelivery asks for one message to be delivered again to one group.
type Redelivery struct {
	Group string `json:"group"`
}

// Trace asks broker groups about a key or an id, and makes one journey of their
// answers. If some fail, it returns what the others know, with an error as Everywhere does.
func Trace(ctx context.Context, brokers []*Client, key string) (trace.Journey, error) {
	answers, err := Everywhere(brokers, func(c *Client) (trace.Facts, error) {
		return Get[trace.Facts](ctx, c, "trace/facts", url.Values{"key": {key}})
	})
	var all []trace.Facts
	for _, answer := range answers {
		all = append(all, answer.Value)
	}
	return trace.Assemble(key, all...), err
}
