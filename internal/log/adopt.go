package log

import (
	"io"
	"path/filepath"

	"github.com/apogeemq/apogee/internal/env"
)

// Owner is the replica that a log belongs to.
type Owner struct {
	Node   uint64
	Vote   Vote
	Roster []byte
}

// FilesOf returns the files of a log that is being put together in dir.
func FilesOf(fsys env.FS, dir string, group uint64) Files { return Files{fsys, dir, group} }

// Found starts an empty log.
func (f Files) Found(owner Owner) error {
	if _, err := f.createSegment(FirstSegment, FirstIndex, 0); err != nil {
		return err
	}
	return f.Adopt(owner, FirstSegment, FirstSegment)
}

// Send writes the first size bytes of a segment.
func (f Files) Send(w io.Writer, number uint64, size int64) error {
	file, err := f.fs.Open(f.Path(number))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.CopyN(w, io.NewSectionReader(file, 0, size), size)
	return err
}

// Receive durably stores what Send wrote, verifies it and passes each entry to visit.
func (f Files) Receive(r io.Reader, number uint64, size int64, visit func(Entry) error) error {
	if err := env.CopyFile(f.fs, f.Path(number), r, size); err != nil {
		return err
	}
	if _, flaw, err := f.scan(number, visit); err != nil {
		return err
	} else if flaw != nil {
		return flaw
	}
	return f.fs.SyncDir(f.dir)
}

// Adopt makes a log of the received segments, which end with the owner's commit index.
func (f Files) Adopt(owner Owner, first, last uint64) error {
	m := meta{metaBlock{Generation: 1, Group: f.group, Node: owner.Node, Vote: owner.Vote, FirstSegment: first, LastSegment: last, Synced: owner.Vote.Commit}, owner.Roster}
	for _, name := range metaNames {
		if err := env.WriteFile(f.fs, filepath.Join(f.dir, name), m.encode()); err != nil {
			return err
		}
	}
	return f.fs.SyncDir(f.dir)
}

// EmptySize is the size of a segment without entries.
func EmptySize() int64 { return segmentHeaderSize }
