package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/nap"
)

// keeper does the slow file work that follows a seal or a trim, off the path of sends.
type keeper struct {
	// unsaved is short, so that apply waits rather than pile up indexes in memory.
	unsaved chan uint64
	trimmed chan struct{}
	sealed  chan struct{}
	done    sync.WaitGroup
}

func (k *keeper) start(s *Store) {
	k.unsaved, k.trimmed, k.sealed = make(chan uint64, 1), make(chan struct{}, 1), make(chan struct{}, 1)
	run := func(job func() error) {
		if s.failed.Err() != nil {
			return
		}
		if err := job(); err != nil {
			s.fail(err)
		}
	}
	k.done.Go(func() {
		for {
			select {
			case segment, open := <-k.unsaved:
				if !open {
					return
				}
				run(func() error { return s.saveSealed(segment) })
			case <-k.trimmed:
				run(s.deleteTrimmed)
			}
		}
	})
}

func (k *keeper) saveIndex(segment uint64) {
	k.unsaved <- segment
	nap.Wake(k.sealed)
}

func (k *keeper) stop() {
	close(k.unsaved)
	k.done.Wait()
}

// saveSealed moves a segment's index from memory to its file, and flushes the
// state so that no restart replays the segment.
func (s *Store) saveSealed(segment uint64) error {
	s.mu.RLock()
	builder, kept := s.builders[segment], segment >= s.firstSegment()
	s.mu.RUnlock()
	if kept {
		if err := s.writeIndex(segment, builder); err != nil {
			return err
		}
	}
	s.mu.Lock()
	delete(s.builders, segment)
	s.mu.Unlock()
	return s.state.Flush()
}

func (s *Store) deleteTrimmed() error {
	s.deleting.Lock()
	defer s.deleting.Unlock()
	// A trim shows in memory before its rows are in the state, and the flush must have them.
	s.writing.Lock()
	s.mu.RLock()
	keep := s.firstSegment()
	for pinned := range s.pins {
		if pinned.first+maxPinned >= s.firstSegment() {
			keep = min(keep, pinned.first)
		}
	}
	s.mu.RUnlock()
	s.writing.Unlock()
	if keep <= s.log.FirstSegment() {
		return nil
	}
	if err := s.state.Flush(); err != nil {
		return err
	}
	return s.deleteBefore(keep)
}

func (s *Store) deleteBefore(keep uint64) error {
	for segment := s.log.FirstSegment(); segment < keep; segment++ {
		if err := s.config.FS.Remove(indexPath(s.config.Dir, segment)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		s.indexFiles.Forget(segment)
	}
	return s.log.DropBefore(keep)
}

// tidy finishes the deletions that a crash cut short.
func (s *Store) tidy() error {
	dir := filepath.Join(s.config.Dir, indexDir)
	if err := env.EnsureDir(s.config.FS, dir); err != nil {
		return err
	}
	names, err := s.config.FS.List(dir)
	if err != nil {
		return err
	}
	oldest := indexPath(s.config.Dir, s.firstSegment())
	for _, name := range names {
		if path := filepath.Join(dir, name); filepath.Ext(name) == indexSuffix && path < oldest {
			if err := s.config.FS.Remove(path); err != nil {
				return err
			}
		}
	}
	return s.deleteBefore(s.firstSegment())
}

const indexSuffix = ".idx"

func indexPath(dir string, segment uint64) string {
	return filepath.Join(dir, indexDir, fmt.Sprintf("%010d%s", segment, indexSuffix))
}
