package store

import (
	"errors"
	"io/fs"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/log"
)

// ErrExpired says that retention deleted a message while it was being read.
var ErrExpired = errors.New("the message has expired")

// withIndex calls use with a segment's index. If its file turns out to be missing
// or damaged, it builds the file again and calls use a second time.
func (s *Store) withIndex(segment uint64, use func(index.Index) error) error {
	s.mu.RLock()
	builder := s.builders[segment]
	s.mu.RUnlock()
	if builder != nil {
		return use(builder)
	}
	err := s.withIndexFile(segment, use)
	if !isLost(err) {
		return err
	}

	s.rebuilding.Lock()
	defer s.rebuilding.Unlock()
	// Another reader may have mended it while we waited.
	if err = s.withIndexFile(segment, use); !isLost(err) {
		return err
	}
	if err := s.rebuildIndex(segment, err); err != nil {
		return s.unlessExpired(segment, err)
	}
	return s.unlessExpired(segment, s.withIndexFile(segment, use))
}

func isLost(err error) bool {
	_, damaged := errors.AsType[*env.Damage](err)
	return damaged || errors.Is(err, fs.ErrNotExist)
}

// unlessExpired replaces an error that comes from racing with retention.
func (s *Store) unlessExpired(segment uint64, err error) error {
	if _, kept := s.segment(segment); err != nil && !kept {
		return ErrExpired
	}
	return err
}

func (s *Store) withIndexFile(segment uint64, use func(index.Index) error) error {
	handle, err := s.indexFiles.Get(segment)
	if err != nil {
		return err
	}
	defer handle.Release()
	return use(handle.File)
}

func (s *Store) rebuildIndex(number uint64, cause error) error {
	segment, kept := s.segment(number)
	if !kept {
		return ErrExpired
	}
	if err := s.unindexed[number]; err != nil {
		s.log.Suspect(number)
		return err
	}
	s.config.Log.Warn("building an index again from its segment", "segment", s.log.Path(number), "cause", cause)
	builder := index.NewBuilder()
	if err := s.log.Scan(number, indexInto(builder, &segment)); err != nil {
		s.log.Suspect(number)
		if env.IsPermanent(err) {
			s.unindexed[number] = err // Spare each retry the scan.
		}
		return err
	}
	return s.writeIndex(number, builder)
}

func indexInto(builder *index.Builder, segment *Segment) func(log.Entry) error {
	return func(e log.Entry) error {
		return eachMessage(e, func(r *record) error {
			addToIndex(builder, segment, e.At, r)
			return nil
		})
	}
}

func eachMessage(e log.Entry, visit func(*record) error) error {
	entry, err := parseEntry(e.Payload())
	if err != nil {
		return err
	}
	return entry.each(func(r *record) error {
		if !r.hasMessages() {
			return nil
		}
		return visit(r)
	})
}

// writeIndex does not sync the directory: a file that is lost is built again.
func (s *Store) writeIndex(segment uint64, builder *index.Builder) error {
	defer s.indexFiles.Forget(segment)
	return builder.Write(s.config.FS, indexPath(s.config.Dir, segment), index.Identity{Group: s.log.Group(), Segment: segment})
}
