package cli

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/server"
)

type checkCommand struct {
	Dir string `arg:"" help:"The broker's data directory."`
}

func (c *checkCommand) Run(out *streams) error {
	report, err := server.Check(env.OS{}, c.Dir)
	for _, note := range report.Notes {
		fmt.Fprintf(out.stdout, "note: %s\n", note)
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(out.stdout, "%s is sound: %s messages, %s in %s\n",
		c.Dir, humanize.Comma(report.Messages), humanize.IBytes(uint64(report.Bytes)), plural(report.Segments, "segment"))
	return nil
}
