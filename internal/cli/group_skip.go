package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
)

type groupSkipCommand struct {
	groupArgument
	Topic  string  `arg:"" predictor:"topic" help:"The topic of the queue that is stuck."`
	Queue  uint16  `required:"" placeholder:"N" help:"The queue that is stuck."`
	Offset *uint64 `placeholder:"N" help:"Do nothing unless the blocking message is at this offset."`
	consentFlag
	clusterFlags
}

// Run skips the very message that it has shown.
func (c *groupSkipCommand) Run(ctx context.Context, out *streams) error {
	query := parameters("topic", c.Topic, "queue", fmt.Sprint(c.Queue))
	if c.Offset != nil {
		query.Set("offset", fmt.Sprint(*c.Offset))
	}
	_, found, err := survey[admin.Message](ctx, &c.clusterFlags, c.path("skip"), query)
	if err != nil {
		return err
	}
	if len(found) > 1 {
		return fmt.Errorf("messages wait in queue %d of topic %s on %d broker groups; add --broker", c.Queue, c.Topic, len(found))
	}
	m := found[0].Value
	if c.Offset != nil && *c.Offset != uint64(m.Offset) {
		return fmt.Errorf("nothing was changed: group %s stands at offset %d, not at %d; look again", c.Group, m.Offset, *c.Offset)
	}
	if err := c.confirm(ctx, out, "Make the message at offset %d (id %s: %s) a dead letter of group %s, and move on?", m.Offset, glimpse(m.ID), glimpseOfBody(m), c.Group); err != nil {
		return err
	}
	return c.change(ctx, out, adminclient.ClientsOf(found), "group "+c.Group, http.MethodPost, c.path("skip"), admin.Skip{Topic: c.Topic, Queue: &m.Queue, Offset: &m.Offset})
}
