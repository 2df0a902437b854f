package log

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/apogeemq/apogee/internal/env"
)

const metaMagic = "APOGEEMT"

var metaNames = [2]string{"meta.0", "meta.1"}

// Vote is what Raft must remember besides its entries.
type Vote struct{ Term, For, Commit uint64 }

// meta is all that the log keeps outside its segments. It has two copies, written
// one after the other, so one survives a torn write or later damage.
type meta struct {
	Generation   uint64
	Group, Node  uint64
	Vote         Vote
	FirstSegment uint64
	LastSegment  uint64
	// Synced is an index known to be durable. It vouches for the newest entries,
	// which no later frame does.
	Synced uint64
	// Discarding is the first index that is being cut away, or 0. A crash may
	// leave any part of those entries.
	Discarding uint64
}

// readMeta returns the newer readable copy, and what is wrong with each copy.
func readMeta(fsys env.FS, dir string) (newest meta, found bool, problems [2]error) {
	for i, name := range metaNames {
		var m meta
		problems[i] = readBlock(fsys, filepath.Join(dir, name), metaMagic, &m)
		if problems[i] == nil && m.Generation > newest.Generation {
			newest, found = m, true
		}
	}
	return newest, found, problems
}

func noMeta(problems [2]error) error {
	return fmt.Errorf("neither copy of the log's metadata is readable (%w; %w); restore the directory from a backup", problems[0], problems[1])
}

func (l *Log) openMetaFiles() error {
	for i, name := range metaNames {
		path := filepath.Join(l.dir, name)
		file, err := l.fs.Edit(path)
		if errors.Is(err, fs.ErrNotExist) {
			file, err = l.fs.Create(path)
		}
		if err != nil {
			return err
		}
		l.metaFiles = append(l.metaFiles[:i], file)
	}
	return nil
}

// updateMeta makes a change durable in both copies.
func (l *Log) updateMeta(change func(*meta)) error {
	l.metaMu.Lock()
	defer l.metaMu.Unlock()
	change(&l.meta)
	l.meta.Generation++
	block := encodeBlock(metaMagic, l.meta)
	for _, file := range l.metaFiles {
		if _, err := file.WriteAt(block, 0); err != nil {
			return err
		}
		if err := file.Sync(); err != nil {
			return err
		}
	}
	return nil
}

// Vote returns what SaveVote last saved.
func (l *Log) Vote() Vote {
	l.metaMu.Lock()
	defer l.metaMu.Unlock()
	return l.meta.Vote
}

// SaveVote makes v durable.
func (l *Log) SaveVote(v Vote) error {
	return l.updateMeta(func(m *meta) { m.Vote = v })
}

// MarkSynced records how far the entries are durable, so that damage to the
// newest cannot be taken for a torn write.
func (l *Log) MarkSynced() error {
	last := l.synced.Load()
	if l.marked == last {
		return nil
	}
	l.marked = last
	return l.updateMeta(func(m *meta) { m.Synced = last })
}
