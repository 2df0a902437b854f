package log

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/apogeemq/apogee/internal/env"
)

const (
	maxSuspects = 16
	// scrapSuffix marks the files of a repair, which mean nothing once it is over.
	scrapSuffix = ".scrap"
)

// Suspect reports that a segment seems damaged.
func (l *Log) Suspect(number uint64) {
	select {
	case l.suspects <- number:
	default: // The next read reports it again.
	}
}

// Suspects delivers what Suspect is told.
func (l *Log) Suspects() <-chan uint64 { return l.suspects }

// source is one replica's copy of a segment. All have their frames at the same offsets.
type source struct {
	segment
	file env.Reader
}

// Mend rebuilds a closed segment of a given size. It takes each entry from the
// first copy in which that is whole, so no copy need be whole throughout. Each of
// peers opens what another replica's Send writes. Calls must not overlap.
func (l *Log) Mend(number uint64, size int64, peers ...func() (io.ReadCloser, error)) (err error) {
	path := l.Path(number)
	var sources []source
	var problems []error
	defer func() {
		for _, s := range sources {
			s.file.Close()
		}
		err = errors.Join(err, env.RemoveFiles(l.fs, l.dir, func(path string) bool { return strings.HasSuffix(path, scrapSuffix) }))
	}()
	consider := func(path string) error {
		header, err := l.headerAt(path, number)
		if err != nil {
			return err
		}
		file, err := l.fs.Open(path)
		if err == nil {
			sources = append(sources, source{segment{segmentHeader: header}, file})
		}
		return err
	}
	problems = append(problems, consider(path))
	for i, open := range peers {
		scrap := fmt.Sprint(path, ".", i, scrapSuffix)
		if err = l.fetch(scrap, size, open); err == nil {
			err = consider(scrap)
		}
		if err == nil {
			if err = l.merge(path+scrapSuffix, size, sources); err == nil {
				defer l.mapped.Forget(number)
				return errors.Join(l.fs.Rename(path+scrapSuffix, path), l.fs.SyncDir(filepath.Dir(path)))
			}
		}
		problems = append(problems, err)
	}
	return fmt.Errorf("no peer could supply what %s lacks: %w", path, errors.Join(problems...))
}

func (l *Log) fetch(path string, size int64, open func() (io.ReadCloser, error)) error {
	r, err := open()
	if err != nil {
		return err
	}
	defer r.Close()
	return env.CopyFile(l.fs, path, r, size)
}

func (l *Log) merge(path string, size int64, sources []source) error {
	file, err := l.fs.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	header := sources[0].segmentHeader
	out, w := encodeBlock(segmentMagic, header), io.NewOffsetWriter(file, 0)
	var e Entry
	for index, offset := header.FirstIndex, segmentHeaderSize; offset < size; index++ {
		if !readWhole(sources, index, offset, size, &e) {
			return fmt.Errorf("entry %d is damaged in all %d copies", index, len(sources))
		}
		out = append(appendFrameHeader(out, &e, index-1, header.Salt, offset), e.Data...)
		if offset += frameHeaderSize + int64(len(e.Data)); len(out) >= scanBufferSize || offset >= size {
			if _, err := w.Write(out); err != nil {
				return err
			}
			out = out[:0]
		}
	}
	return file.Sync()
}

func readWhole(sources []source, index uint64, offset, size int64, e *Entry) bool {
	for _, s := range sources {
		if _, flaw, err := s.readFrame(io.NewSectionReader(s.file, offset, size-offset), index, offset, e); flaw == "" && err == nil {
			return true
		}
	}
	return false
}
