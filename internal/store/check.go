package store

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/state"
)

// Report is what Check found.
type Report struct {
	Segments, Entries, Messages, Bytes int64
	// Notes are flaws that the broker mends by itself, with no loss.
	Notes []string
}

// Check verifies a store that is not open, and changes nothing.
func Check(fsys env.FS, dir string) (r Report, err error) {
	type place struct {
		segment uint64
		offset  int64
	}
	next := map[index.Queue]place{}
	found, logErr := log.Check(fsys, filepath.Join(dir, logDir), func(e log.Entry) error {
		r.Entries, r.Bytes = r.Entries+1, r.Bytes+int64(len(e.Data))
		return eachMessage(e, func(rec *record) error {
			at := rec.extent()
			if r.Messages += at.end - at.first; at.first == message.NotQueued {
				return nil
			}
			// Across segments a gap is that of a damaged one, which is reported as such.
			if want := next[at.queue]; at.first < want.offset || at.first > want.offset && want.segment == e.At.Segment {
				return fmt.Errorf("entry %d gives queue %d of topic %s offset %d after %d", e.Index, at.queue.Number(), rec.topicName(), at.first, want.offset-1)
			}
			next[at.queue] = place{e.At.Segment, at.end}
			return nil
		})
	})
	r.Notes = found.Notes
	if logErr != nil {
		return r, logErr
	}
	r.Segments = int64(found.LastSegment - found.FirstSegment + 1)

	c, err := checkState(fsys, dir, found)
	for _, segment := range c.closed {
		if err := checkIndex(fsys, dir, index.Identity{Group: found.Group(), Segment: segment.Number}); err != nil {
			r.Notes = append(r.Notes, fmt.Sprintf("%v; the index is built again when it is needed", err))
		}
	}
	return r, err
}

func checkState(fsys env.FS, dir string, found log.Report) (catalog, error) {
	db, err := state.OpenReadOnly(fsys, filepath.Join(dir, stateDir))
	switch {
	case errors.Is(err, state.ErrNone), !exists(fsys, filepath.Join(dir, stateDir)):
	case err != nil:
		return catalog{}, err
	default:
		defer db.Close()
		if err := db.Verify(); err != nil {
			return catalog{}, err
		}
	}
	return readCatalog(db, dir, found.Files, found.FirstSegment, found.LastIndex)
}

func exists(fsys env.FS, path string) bool {
	_, err := fsys.Stat(path)
	return err == nil
}

func checkIndex(fsys env.FS, dir string, id index.Identity) error {
	file, err := index.Open(fsys, indexPath(dir, id.Segment), id)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Verify()
}

// Exists reports whether dir holds any part of a store.
func Exists(fsys env.FS, dir string) bool {
	return exists(fsys, filepath.Join(dir, logDir)) || exists(fsys, filepath.Join(dir, stateDir))
}
