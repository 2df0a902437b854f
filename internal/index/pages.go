package index

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"sync/atomic"

	"github.com/apogeemq/apogee/internal/env"
)

// A file is a sequence of pages that each end in a checksum, so a lookup verifies
// only what it touches.
const (
	pageSize    = 4096
	pageContent = pageSize - 4
	pagesAtOnce = 64
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// pageChecksum ties a page to its file and its place there.
func pageChecksum(content []byte, seed uint32, page int64) uint32 {
	return crc32.Update(seed+uint32(page), castagnoli, content)
}

// pageWriter keeps its first error for finish.
type pageWriter struct {
	file    io.WriterAt
	seed    uint32
	pending []byte // Content, appended to by the caller.
	out     []byte
	page    int64
	err     error
}

// spill writes out the pending content once there is a good amount.
func (w *pageWriter) spill() {
	if len(w.pending) >= pagesAtOnce*pageContent {
		w.writeWholePages()
	}
}

func (w *pageWriter) writeWholePages() {
	start, rest := w.page*pageSize, w.pending
	for w.out = w.out[:0]; len(rest) >= pageContent; rest = rest[pageContent:] {
		w.out = le.AppendUint32(append(w.out, rest[:pageContent]...), pageChecksum(rest[:pageContent], w.seed, w.page))
		w.page++
	}
	w.pending = append(w.pending[:0], rest...)
	if w.err == nil {
		_, w.err = w.file.WriteAt(w.out, start)
	}
}

func (w *pageWriter) finish() error {
	w.pending = append(w.pending, make([]byte, pageContent-1)...)
	w.writeWholePages()
	return w.err
}

// pageReader reads content by its offset without the checksums.
type pageReader struct {
	env.Reader
	path     string
	seed     uint32
	verified []atomic.Bool
}

func (r *pageReader) read(p []byte, at int64) error {
	for len(p) > 0 {
		page, within := at/pageContent, at%pageContent
		if err := r.verify(page); err != nil {
			return err
		}
		n := min(int64(len(p)), pageContent-within)
		if _, err := r.ReadAt(p[:n], page*pageSize+within); err != nil {
			return env.Unreadable(r.path, page*pageSize, err)
		}
		p, at = p[n:], at+n
	}
	return nil
}

func (r *pageReader) verify(page int64) error {
	if page >= int64(len(r.verified)) {
		return env.Damaged(r.path, page*pageSize, "the file is too short")
	}
	if r.verified[page].Load() {
		return nil
	}
	b := make([]byte, pageSize)
	if _, err := r.ReadAt(b, page*pageSize); err != nil {
		return env.Unreadable(r.path, page*pageSize, err)
	}
	if pageChecksum(b[:pageContent], r.seed, page) != le.Uint32(b[pageContent:]) {
		return env.Damaged(r.path, page*pageSize, "a page fails its checksum")
	}
	r.verified[page].Store(true)
	return nil
}
