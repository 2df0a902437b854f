package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/frame"
	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/state"
)

const maxManifestSize = 64 << 20

// Site is a directory in which a store is being put together. Its user must keep
// note that it is unfinished until Found or Receive has succeeded.
type Site struct {
	FS  env.FS
	Dir string
	Log *slog.Logger
}

// Clear removes all of a store.
func (s Site) Clear() error { return s.remove(func(string) bool { return true }) }

func (s Site) remove(chosen func(path string) bool) error {
	for _, part := range []string{indexDir, logDir, stateDir} {
		if err := env.RemoveFiles(s.FS, filepath.Join(s.Dir, part), chosen); err != nil {
			return err
		}
	}
	return nil
}

// Found makes an empty store.
func (s Site) Found(group uint64, owner log.Owner) error {
	if err := s.Clear(); err != nil {
		return err
	}
	return log.FilesOf(s.FS, filepath.Join(s.Dir, logDir), group).Found(owner)
}

// Received returns the segments that an unfinished Receive has left whole. Each
// gets its index only once it is verified and durable.
func (s Site) Received() (has Span, err error) {
	names, err := s.FS.List(filepath.Join(s.Dir, indexDir))
	if errors.Is(err, fs.ErrNotExist) {
		return has, nil
	}
	for _, name := range names {
		digits, isIndex := strings.CutSuffix(name, indexSuffix)
		if number, err := strconv.ParseUint(digits, 10, 64); isIndex && err == nil {
			if number != has.End {
				has.First = number
			}
			has.End = number + 1
		}
	}
	return has, err
}

// Receive reads what Snapshot.Send wrote. It calls progress with the bytes of segments that are here, and of all.
func (s Site) Receive(r io.Reader, owner log.Owner, progress func(done, total int64)) error {
	var m manifest
	if err := frame.ReadJSON(r, maxManifestSize, &m); err != nil {
		return err
	}
	if err := env.CheckVersion("the copy", m.Version, copyVersion); err != nil {
		return err
	}
	if len(m.Segments) == 0 {
		return errors.New("the copy has no segments")
	}
	files := log.FilesOf(s.FS, filepath.Join(s.Dir, logDir), m.Group)
	if err := s.keepOnly(&m, files); err != nil {
		return err
	}
	var done, total int64
	for _, segment := range m.Segments {
		total += segment.Size
	}
	last := m.Segments[len(m.Segments)-1].Number
	for _, segment := range m.Segments {
		if progress(done, total); !m.Skipped.has(segment.Number) {
			if err := s.receiveSegment(r, files, segment, segment.Number != last); err != nil {
				return fmt.Errorf("segment %d did not arrive whole, and the sender's log may say why: %w", segment.Number, err)
			}
		}
		done += segment.Size
	}
	progress(done, total)
	if err := s.receiveState(r); err != nil {
		return fmt.Errorf("copying the state: %w", err)
	}
	return files.Adopt(owner, m.Segments[0].Number, last)
}

// keepOnly removes all but the segments that are not sent again, indexes first.
func (s Site) keepOnly(m *manifest, files log.Files) error {
	kept := map[string]bool{}
	for _, segment := range m.Segments {
		if m.Skipped.has(segment.Number) {
			kept[files.Path(segment.Number)], kept[indexPath(s.Dir, segment.Number)] = true, true
		}
	}
	return s.remove(func(path string) bool { return !kept[path] })
}

func (s Site) receiveSegment(r io.Reader, files log.Files, segment Segment, closed bool) error {
	builder := index.NewBuilder()
	if err := files.Receive(r, segment.Number, segment.Size, indexInto(builder, &segment)); err != nil || !closed {
		return err
	}
	return builder.Write(s.FS, indexPath(s.Dir, segment.Number), index.Identity{Group: files.Group(), Segment: segment.Number})
}

func (s Site) receiveState(r io.Reader) error {
	db, err := state.Open(s.FS, filepath.Join(s.Dir, stateDir), s.Log)
	if err != nil {
		return err
	}
	return errors.Join(db.Receive(r), db.Close())
}
