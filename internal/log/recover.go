package log

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/filecache"
)

// Open opens the log in dir, or starts one if there is none. It drops a torn
// write, and fails with an *env.Damage if entries that were synced are not whole.
func Open(fsys env.FS, dir string, logger *slog.Logger) (*Log, error) {
	l := &Log{Files: Files{fs: fsys, dir: dir}, logger: logger, syncMu: env.NewSlowMutex(), metaMu: env.NewSlowMutex(), suspects: make(chan uint64, maxSuspects)}
	l.mapped = filecache.New(openSegments, func(number uint64) (env.Reader, error) {
		return fsys.Map(l.Path(number), MaxSegmentSize)
	})
	if err := l.open(); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Log) open() error {
	if err := env.EnsureDir(l.fs, l.dir); err != nil {
		return err
	}
	m, found, problems := readMeta(l.fs, l.dir)
	if !found {
		var err error
		if m, err = l.create(noMeta(problems)); err != nil {
			return err
		}
	} else if err := errors.Join(problems[:]...); err != nil {
		l.logger.Warn("restoring a copy of the log's metadata from the other", "error", err)
	}
	l.meta, l.group, l.node = m, m.Group, m.Node

	leftovers, err := l.checkSegments(m)
	if err != nil {
		return err
	}
	first, err := l.header(m.FirstSegment)
	if err != nil {
		return err
	}
	l.first.Store(&first)
	if err := l.recoverTail(); err != nil {
		return err
	}

	// What we read may have been only in the page cache, so write it again.
	if err := l.openMetaFiles(); err != nil {
		return err
	}
	// One copy must be durable while the other is written, so a damaged one goes first.
	if err := errors.Join(l.metaFiles[0].Sync(), l.metaFiles[1].Sync(), l.fs.SyncDir(l.dir)); err != nil {
		return err
	}
	if problems[1] != nil {
		slices.Reverse(l.metaFiles)
	}
	l.marked = l.LastIndex()
	if err := l.updateMeta(func(m *meta) { m.Synced, m.Discarding = l.marked, 0 }); err != nil {
		return err
	}
	for _, number := range leftovers {
		if err := l.fs.Remove(l.Path(number)); err != nil {
			return err
		}
	}
	if err := l.fs.SyncDir(l.dir); err != nil {
		return err
	}
	if len(l.tail.offsets) == 0 && l.tail.Number > m.FirstSegment {
		return l.removeEmptyTail()
	}
	return nil
}

// create starts a log, unless there are entries: unreadable is not the same as empty.
func (l *Log) create(unreadable error) (meta, error) {
	numbers, err := l.listSegments()
	if err != nil {
		return meta{}, err
	}
	for _, number := range numbers {
		if number != FirstSegment || !l.isBlank(number) {
			return meta{}, unreadable
		}
	}
	l.group = rand.Uint64()
	_, err = l.createSegment(FirstSegment, FirstIndex, 0)
	return meta{metaBlock: metaBlock{Group: l.group, Node: 1, FirstSegment: FirstSegment, LastSegment: FirstSegment}}, err
}

func (f Files) listSegments() ([]uint64, error) {
	names, err := f.fs.List(f.dir)
	var numbers []uint64
	for _, name := range names {
		digits, isSegment := strings.CutSuffix(name, segmentSuffix)
		if number, err := strconv.ParseUint(digits, 10, 64); isSegment && err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

func (f Files) isBlank(number uint64) bool {
	info, err := f.fs.Stat(f.Path(number))
	return err == nil && info.Size() <= segmentHeaderSize
}

// checkSegments finds missing segments, and returns those that a crash left behind.
func (f Files) checkSegments(m meta) (leftovers []uint64, err error) {
	numbers, err := f.listSegments()
	if err != nil {
		return nil, err
	}
	next := m.FirstSegment
	for _, number := range numbers {
		switch {
		case number < m.FirstSegment, number > m.LastSegment && f.isBlank(number):
			leftovers = append(leftovers, number)
		case number > m.LastSegment:
			return nil, env.Damaged(f.Path(number), 0, "the log's metadata ends at segment %d, so it is older than this file", m.LastSegment)
		case number == next:
			next++
		}
	}
	if next <= m.LastSegment {
		return nil, env.Damaged(f.Path(next), 0, "the file is missing")
	}
	return leftovers, nil
}

// scanLast reads the last segment, and returns the bytes of a torn write after it.
// A bad frame is a torn write only if nothing says that it was synced.
func (f Files) scanLast(m meta, visit func(Entry) error) (s *segment, torn []byte, err error) {
	s, flaw, err := f.scan(m.LastSegment, visit)
	if err != nil {
		return nil, nil, err
	}
	synced := m.Synced
	if flaw == nil {
		flaw = &env.Damage{File: f.Path(s.Number), Offset: s.end, Reason: "the file ends"}
	} else {
		if torn, err = f.readRest(s); err != nil {
			return nil, nil, err
		}
		synced = max(synced, lastVouched(torn, s))
	}
	if m.Discarding != 0 {
		synced = min(synced, m.Discarding-1)
	}
	if synced >= s.nextIndex() {
		flaw.Reason += fmt.Sprintf(", at entry %d, and entries up to %d were synced", s.nextIndex(), synced)
		return nil, nil, flaw
	}
	return s, bytes.TrimRight(torn, "\x00"), nil
}

func (f Files) readRest(s *segment) ([]byte, error) {
	info, err := f.fs.Stat(f.Path(s.Number))
	if err != nil {
		return nil, err
	}
	file, err := f.fs.Open(f.Path(s.Number))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rest := make([]byte, min(info.Size(), MaxSegmentSize)-s.end)
	_, err = io.ReadFull(io.NewSectionReader(file, s.end, int64(len(rest))), rest)
	return rest, err
}

// lastVouched searches the bytes after a flaw for frames, and returns the last
// index that any of them says was synced.
func lastVouched(rest []byte, s *segment) (synced uint64) {
	for at := 0; ; at++ {
		skip := bytes.Index(rest[at:], []byte(frameMagic))
		if skip < 0 {
			return synced
		}
		at += skip
		if h, ok := parseFrameHeader(rest[at:], s.Salt, s.end+int64(at)); ok {
			synced = max(synced, h.synced)
		}
	}
}

func (l *Log) recoverTail() error {
	s, torn, err := l.scanLast(l.meta, nil)
	if err != nil {
		return err
	}
	if len(torn) > 0 {
		// Nothing proves that these bytes were never acknowledged, so keep them.
		aside := fmt.Sprintf("%s.torn-%d", l.Path(s.Number), s.end)
		if err := errors.Join(env.WriteFile(l.fs, aside, torn), l.fs.SyncDir(l.dir)); err != nil {
			return err
		}
		l.logger.Warn("dropped an unfinished write from the end of the log", "file", l.Path(s.Number), "offset", s.end, "bytes", len(torn), "copy", aside)
	}
	if err := l.setTail(s); err != nil {
		return err
	}

	// After a failed sync the kernel serves bytes that it will never write. Write
	// again all that no later sync vouches for.
	from := s.offset(max(l.meta.Synced+1, s.vouched+1, s.FirstIndex))
	unproven := io.NewSectionReader(l.tail.file, from, s.end-from)
	if _, err := io.Copy(io.NewOffsetWriter(l.tail.file, from), unproven); err != nil {
		return err
	}
	return l.shrink()
}
