package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
)

type groupResetCommand struct {
	groupArgument
	Topic   string  `arg:"" predictor:"topic" help:"The topic in which it is to move."`
	To      place   `xor:"to" placeholder:"start|end|TIME" help:"Where it goes on: a date and time, or 10m for 10 minutes ago."`
	Offset  *uint64 `xor:"to" placeholder:"N" help:"The offset at which it goes on, in the one --queue."`
	Queue   *uint16 `placeholder:"N" help:"Move it in this queue only."`
	Preview bool    `help:"Only show what would change."`
	consentFlag
	clusterFlags
}

func (c *groupResetCommand) Validate() error {
	if c.Offset == nil && c.To.String() == "" {
		return errors.New("say where it goes on, with --to or --offset")
	}
	if c.Offset != nil && c.Queue == nil {
		return errors.New("an offset means something in one queue only; add --queue")
	}
	return nil
}

// Run carries out the very moves that it has shown, so what arrives while the user
// thinks is never skipped.
func (c *groupResetCommand) Run(ctx context.Context, out *streams) error {
	if _, _, err := survey[admin.Group](ctx, &c.clusterFlags, c.path(), nil); err != nil {
		return err
	}
	query := parameters("topic", c.Topic, "to", c.To.String())
	if c.Queue != nil {
		query.Set("queue", fmt.Sprint(*c.Queue))
	}
	if c.Offset != nil {
		query.Set("offset", fmt.Sprint(*c.Offset))
	}
	_, previews, err := survey[admin.Reset](ctx, &c.clusterFlags, c.path("reset"), query)
	if err != nil {
		return err
	}
	if c.Offset != nil && len(previews) > 1 {
		return fmt.Errorf("%d broker groups have a queue %d of topic %s; add --broker", len(previews), *c.Queue, c.Topic)
	}
	again, skipped, err := c.show(out, previews)
	if err != nil || c.Preview {
		return err
	}
	if err := c.confirm(ctx, out, "Have group %s read %s again and skip %d?", c.Group, plural(again, "message"), skipped); err != nil {
		return err
	}
	for _, preview := range previews {
		err = errors.Join(err, c.change(ctx, out, []*adminclient.Client{preview.Client}, "group "+c.Group, http.MethodPost, c.path("reset"), preview.Value))
	}
	return err
}

func (c *groupResetCommand) show(out *streams, previews []adminclient.Answer[admin.Reset]) (again, skipped int64, err error) {
	moves := newTable("BROKER", "QUEUE", "FROM", "TO", "EFFECT")
	for _, preview := range previews {
		for _, move := range preview.Value.Moves {
			effect := ""
			if distance := move.To - move.From; distance > 0 {
				effect, skipped = fmt.Sprintf("skips %d", distance), skipped+distance
			} else if distance < 0 {
				effect, again = fmt.Sprintf("reads %d again", -distance), again-distance
			}
			moves.add(preview.Broker, move.Queue, move.From, move.To, effect)
		}
		if c.JSON {
			err = errors.Join(err, printJSON(out.stdout, struct {
				Broker string `json:"broker"`
				admin.Reset
			}{preview.Broker, preview.Value}))
		}
	}
	if !c.JSON {
		err = moves.print(out.stdout)
	}
	return again, skipped, err
}
