package log

import (
	"io"

	"github.com/apogeemq/apogee/internal/env"
)

// Read returns an entry, with data that the caller owns.
func (l *Log) Read(index uint64) (e Entry, err error) {
	s, err := l.segmentOf(index)
	if err != nil {
		return e, err
	}
	file, err := l.Segment(s.Number)
	if err != nil {
		return e, err
	}
	defer file.Release()
	offset := s.offset(index)
	_, flaw, err := s.readFrame(io.NewSectionReader(file.File, offset, s.end-offset), index, offset, &e)
	if flaw != "" {
		l.Suspect(s.Number)
		err = env.Damaged(l.Path(s.Number), offset, "%s", flaw)
	}
	return e, err
}

// Locate returns where an entry's data lies.
func (l *Log) Locate(index uint64) (Location, error) {
	s, err := l.segmentOf(index)
	if err != nil {
		return Location{}, err
	}
	return Location{s.Number, s.offset(index) + frameHeaderSize}, nil
}

// Term returns the term of an entry from FirstIndex()-1 to LastIndex().
func (l *Log) Term(index uint64) (uint64, error) {
	// A segment's header knows the term before it, which saves reading a closed one.
	if first := l.first.Load(); index+1 == first.FirstIndex {
		return first.PreviousTerm, nil
	}
	s, err := l.segmentOf(index + 1)
	if err != nil {
		return 0, err
	}
	return s.term(index), nil
}

func (l *Log) segmentOf(index uint64) (*segment, error) {
	if index >= l.tail.FirstIndex {
		return l.tail.segment, nil
	}
	if index < l.FirstIndex() {
		return nil, ErrDropped
	}
	if s := l.cold.find(index); s != nil {
		return s, nil
	}
	s, err := l.searchClosed(index, l.tail.Number-1)
	if err != nil && index < l.FirstIndex() {
		return nil, ErrDropped // While we searched.
	}
	if err == nil {
		l.cold.keep(s)
	}
	return s, err
}

func (l *Log) searchClosed(index, high uint64) (*segment, error) {
	low := l.FirstSegment()
	for low < high {
		middle := (low + high + 1) / 2
		h, err := l.header(middle)
		switch {
		case middle < l.FirstSegment():
			low = middle + 1
		case err != nil:
			l.Suspect(middle)
			return nil, err
		case h.FirstIndex <= index:
			low = middle
		default:
			high = middle - 1
		}
	}
	s, err := l.scanClosed(low, nil)
	if err != nil {
		l.Suspect(low)
		return nil, err
	}
	if index < s.FirstIndex {
		return nil, ErrDropped
	}
	return s, nil
}
