package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/frame"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/roster"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	ticketFile    = "joining"
	ticketVersion = 1
)

// ticket is the file that marks a data directory as holding no whole store. It
// keeps what the member must remember meanwhile, and its removal completes a copy.
type ticket struct {
	Version uint32
	ID      uint64
	// A member that has fallen behind has a vote and a roster, and needs a copy up to some entry.
	Vote    log.Vote
	Roster  *roster.Roster
	AtLeast uint64
	// Master is where to ask to be taken in, in place of the configured one.
	Master string
	// Partial is the group and epoch that the files are an unfinished copy of.
	Partial [2]uint64
	Backup  bool
}

func ticketPath(site store.Site) string { return filepath.Join(site.Dir, ticketFile) }

// openTicket returns nil if there is a store, or if a lone broker is to make one.
func openTicket(c Config) (*ticket, error) {
	path, joins := ticketPath(c.Site), len(c.Peers) > 0 || c.Master != ""
	content, err := env.ReadFile(c.FS, path)
	if errors.Is(err, fs.ErrNotExist) {
		if !joins || store.Exists(c.FS, c.Dir) {
			// Its removal may not have been synced.
			return nil, c.FS.SyncDir(c.Dir)
		}
		t := &ticket{ID: roster.NewID()}
		return t, t.save(c.Site)
	}
	t := new(ticket)
	if err == nil {
		err = frame.ReadJSON(bytes.NewReader(content), len(content), t)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s cannot be read (%w); empty the data directory, and it joins as a new member", path, err)
	case t.Backup:
		return nil, fmt.Errorf("%s is a backup that was not finished; take it again", c.Dir)
	case !joins && t.Roster == nil && t.Master == "":
		return nil, fmt.Errorf("%s was made to join a group; give --peers or --master as before, or empty it to run alone", c.Dir)
	}
	return t, errors.Join(env.CheckVersion(path, t.Version, ticketVersion), c.FS.SyncDir(c.Dir))
}

func (t *ticket) save(site store.Site) error {
	var content bytes.Buffer
	t.Version = ticketVersion
	if err := frame.WriteJSON(&content, t); err != nil {
		return err
	}
	return env.ReplaceFile(site.FS, ticketPath(site), content.Bytes())
}

func removeTicket(site store.Site) error {
	if err := site.FS.Remove(ticketPath(site)); err != nil {
		return err
	}
	return site.FS.SyncDir(site.Dir)
}

// IsUnfinished reports whether a directory is waiting for its data, or getting it.
func IsUnfinished(site store.Site) bool {
	_, err := site.FS.Stat(ticketPath(site))
	return err == nil
}
