package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/store"
)

type backupCommand struct {
	Dir string `arg:"" help:"A new directory. To restore, give it to 'apogee serve' as --data-dir."`
	serverFlags
}

func (c *backupCommand) Run(ctx context.Context, out *streams) error {
	status, err := c.status(ctx)
	if err != nil {
		return err
	}
	if !hasLeader(status) || slices.ContainsFunc(status.Members, func(m cluster.MemberStatus) bool { return m.Asked && lags(m, status) }) {
		_ = printLine(out.stderr, "This member has no leader or is behind it, so the backup may lack what came after %s.", cell(status.LastChange))
	}
	stream, err := c.client().Open(ctx, http.MethodGet, "backup", nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	p, size := out.progress(), int64(0)
	err = cluster.ReceiveBackup(store.Site{FS: env.OS{}, Dir: c.Dir, Log: slog.New(slog.DiscardHandler)}, stream, func(done, total int64) {
		size = total
		p.report("copied %s of %s", humanize.IBytes(uint64(done)), humanize.IBytes(uint64(total)))
	})
	if p.clear(); err != nil {
		return fmt.Errorf("no backup was made: %w", err)
	}
	if c.JSON {
		return printJSON(out.stdout, map[string]any{"dir": c.Dir, "logBytes": size, "lastChange": status.LastChange})
	}
	return printLine(out.stdout, "Backed up %s of log to %s, and verified it. %s", humanize.IBytes(uint64(size)), c.Dir, upTo(status.LastChange))
}

func upTo(lastChange time.Time) string {
	if lastChange.IsZero() {
		return "It has no change yet."
	}
	return "It has every change up to " + cell(lastChange) + "."
}
