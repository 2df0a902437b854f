package log

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sort"

	"github.com/apogeemq/apogee/internal/env"
)

const scanBufferSize = 256 << 10

// Files reads a log's segment files and changes nothing.
type Files struct {
	fs    env.FS
	dir   string
	group uint64
}

// Group returns the id of the broker group that the log belongs to.
func (f Files) Group() uint64 { return f.group }

// Path returns the name of a segment's file.
func (f Files) Path(number uint64) string { return segmentPath(f.dir, number) }

func (f Files) header(number uint64) (h segmentHeader, err error) {
	return f.headerAt(f.Path(number), number)
}

func (f Files) headerAt(path string, number uint64) (h segmentHeader, err error) {
	err = readBlock(f.fs, path, segmentMagic, &h)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return h, env.Damaged(path, 0, "the file is missing")
	case err == nil && (h.Group != f.group || h.Number != number):
		return h, env.Damaged(path, 0, "it is segment %d of group %x, in the log of group %x", h.Number, h.Group, f.group)
	}
	return h, err
}

// CheckSize reports a closed segment that is missing or whose file is not size bytes long.
func (f Files) CheckSize(number uint64, size int64) error {
	info, err := f.fs.Stat(f.Path(number))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return env.Damaged(f.Path(number), 0, "the file is missing")
	case err == nil && info.Size() != size:
		return env.Damaged(f.Path(number), min(info.Size(), size), "it has %d bytes and was closed with %d", info.Size(), size)
	}
	return err
}

// Scan verifies a closed segment and passes each entry to visit, which may not keep its data.
func (f Files) Scan(number uint64, visit func(Entry) error) error {
	_, err := f.scanClosed(number, visit)
	return err
}

func (f Files) scanClosed(number uint64, visit func(Entry) error) (*segment, error) {
	s, flaw, err := f.scan(number, visit)
	if err != nil {
		return nil, err
	}
	if flaw != nil {
		return nil, flaw
	}
	next, err := f.header(number + 1)
	if err == nil && next.FirstIndex != s.nextIndex() {
		err = env.Damaged(f.Path(number), s.end, "it ends before entry %d, and the next segment starts at entry %d", s.nextIndex(), next.FirstIndex)
	}
	return s, err
}

// scan reads frames up to the end of the file or to the first flaw.
func (f Files) scan(number uint64, visit func(Entry) error) (s *segment, flaw *env.Damage, err error) {
	header, err := f.header(number)
	if err != nil {
		return nil, nil, err
	}
	file, err := f.fs.Open(f.Path(number))
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()

	s = newSegment(header)
	r := bufio.NewReaderSize(io.NewSectionReader(file, s.end, MaxSegmentSize), scanBufferSize)
	var e Entry
	for {
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			return s, nil, nil
		}
		h, reason, err := s.readFrame(r, s.nextIndex(), s.end, &e)
		if err != nil {
			return nil, nil, env.Unreadable(f.Path(number), s.end, err)
		}
		if reason != "" {
			return s, &env.Damage{File: f.Path(number), Offset: s.end, Reason: reason}, nil
		}
		if visit != nil {
			if err := visit(e); err != nil {
				return nil, nil, err
			}
		}
		s.add(&e)
		s.vouched = max(s.vouched, h.synced)
	}
}

// segment lists the frames of one file.
type segment struct {
	segmentHeader
	offsets []uint32
	terms   []termStart
	end     int64
	vouched uint64 // The last index that a frame says was synced.
}

type termStart struct{ index, term uint64 }

func newSegment(h segmentHeader) *segment {
	return &segment{segmentHeader: h, terms: []termStart{{h.FirstIndex - 1, h.PreviousTerm}}, end: segmentHeaderSize}
}

func (s *segment) nextIndex() uint64 { return s.FirstIndex + uint64(len(s.offsets)) }

// offset returns where the entry's frame starts, or would.
func (s *segment) offset(index uint64) int64 {
	if index >= s.nextIndex() {
		return s.end
	}
	return int64(s.offsets[index-s.FirstIndex])
}

func (s *segment) term(index uint64) uint64 {
	return s.terms[sort.Search(len(s.terms), func(i int) bool { return s.terms[i].index > index })-1].term
}

func (s *segment) add(e *Entry) {
	if s.terms[len(s.terms)-1].term != e.Term {
		s.terms = append(s.terms, termStart{e.Index, e.Term})
	}
	s.offsets = append(s.offsets, uint32(s.end))
	e.At = Location{s.Number, s.end + frameHeaderSize}
	s.end = e.At.Offset + int64(len(e.Data))
}

// cut forgets the entries from index on.
func (s *segment) cut(index uint64) {
	s.end = s.offset(index)
	s.offsets = s.offsets[:index-s.FirstIndex]
	s.terms = slices.DeleteFunc(s.terms, func(t termStart) bool { return t.index >= index })
}

// readFrame reads the given entry into e, reusing its data's memory. If the bytes
// are not that entry, it says why.
func (s *segment) readFrame(r io.Reader, index uint64, offset int64, e *Entry) (h frameHeader, flaw string, err error) {
	read := func(size int64) bool {
		e.Data = slices.Grow(e.Data[:0], int(size))[:size]
		if _, err = io.ReadFull(r, e.Data); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			flaw, err = "the file ends inside an entry", nil
		}
		return flaw == "" && err == nil
	}
	if !read(frameHeaderSize) {
		return h, flaw, err
	}
	h, ok := parseFrameHeader(e.Data, s.Salt, offset)
	if !ok || h.index != index || h.size > MaxSegmentSize {
		return h, "an entry's header fails its checksum", nil
	}
	if !read(h.size) {
		return h, flaw, err
	}
	if dataChecksum(e.Data) != h.checksum {
		return h, "an entry fails its checksum", nil
	}
	e.Index, e.Term, e.Type, e.At = h.index, h.term, h.kind, Location{s.Number, offset + frameHeaderSize}
	return h, "", nil
}
