package log

import (
	"errors"
	"fmt"

	"github.com/apogeemq/apogee/internal/env"
)

// Report is what Check found.
type Report struct {
	Files
	FirstSegment, LastSegment uint64
	LastIndex                 uint64
	// Notes are flaws that the next start mends with no loss.
	Notes []string
}

// Check verifies every byte of the log in dir without changing it, and passes
// each whole entry to visit. The error joins one problem per damaged segment.
func Check(fsys env.FS, dir string, visit func(Entry) error) (Report, error) {
	m, found, problems := readMeta(fsys, dir)
	if !found {
		return Report{}, noMeta(problems)
	}
	r := Report{Files: Files{fs: fsys, dir: dir, group: m.Group}, FirstSegment: m.FirstSegment, LastSegment: m.LastSegment}
	if err := errors.Join(problems[:]...); err != nil {
		r.Notes = append(r.Notes, fmt.Sprintf("%v; the other copy is whole", err))
	}
	if _, err := r.checkSegments(m); err != nil {
		return r, err
	}
	var errs []error
	for number := m.FirstSegment; number < m.LastSegment; number++ {
		errs = append(errs, r.Scan(number, visit))
	}
	last, torn, err := r.scanLast(m, visit)
	if err == nil {
		r.LastIndex = last.nextIndex() - 1
	}
	if len(torn) > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%s ends in an unfinished write of %d bytes at byte %d", r.Path(last.Number), len(torn), last.end))
	}
	return r, errors.Join(append(errs, err)...)
}
