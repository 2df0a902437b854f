package log

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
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
	metaBlock
	roster []byte // Follows the block.
}

type metaBlock struct {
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

	RosterSize, RosterChecksum uint32
}

func (m *meta) encode() []byte {
	m.RosterSize, m.RosterChecksum = uint32(len(m.roster)), crc32.Checksum(m.roster, castagnoli)
	return append(encodeBlock(metaMagic, m.metaBlock), m.roster...)
}

func (m *meta) read(fsys env.FS, path string) error {
	if err := readBlock(fsys, path, metaMagic, &m.metaBlock); err != nil || m.RosterSize == 0 {
		return err
	}
	content, err := env.ReadFile(fsys, path)
	if err != nil {
		return env.Unreadable(path, 0, err)
	}
	start := blockOverhead + binary.Size(m.metaBlock)
	m.roster = content[start:min(start+int(m.RosterSize), len(content))]
	if crc32.Checksum(m.roster, castagnoli) != m.RosterChecksum {
		return env.Damaged(path, int64(start), "its list of members fails its checksum")
	}
	return nil
}

// readMeta returns the newer readable copy, and what is wrong with each copy.
func readMeta(fsys env.FS, dir string) (newest meta, found bool, problems [2]error) {
	for i, name := range metaNames {
		var m meta
		problems[i] = m.read(fsys, filepath.Join(dir, name))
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
	block := l.meta.encode()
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

// Roster returns what SaveRoster last saved, or nothing.
func (l *Log) Roster() []byte {
	l.metaMu.Lock()
	defer l.metaMu.Unlock()
	return l.meta.roster
}

// SaveRoster makes the group's membership durable, with the vote that goes with it.
func (l *Log) SaveRoster(roster []byte, v Vote) error {
	return l.updateMeta(func(m *meta) { m.roster, m.Vote = roster, v })
}

// MarkSynced records how far the entries are durable, so that damage to the
// newest cannot be taken for a torn write, and how far they are committed.
func (l *Log) MarkSynced(commit uint64) error {
	last := l.synced.Load()
	if l.marked == last && l.Vote().Commit >= commit {
		return nil
	}
	l.marked = last
	return l.updateMeta(func(m *meta) { m.Synced, m.Vote.Commit = last, max(m.Vote.Commit, commit) })
}
