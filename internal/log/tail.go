package log

import "github.com/apogeemq/apogee/internal/env"

// A sync is cheapest when it changes none of the file system's own records. So
// the file is allocated ahead of its end, and while syncs are small it is filled
// with zeros, which halves their time. Large ones gain less than the zeros cost.
const (
	minAhead      = 4 << 10
	allocateAhead = 16 << 20
	zeroAhead     = 512 << 10
	smallSync     = 48 << 10
)

// The page cache is most of the cost of a large write. It is bypassed while syncs are
// large, once so much has been written without a read that nobody seems to follow.
const (
	largeSync  = 64 << 10
	longUnread = 512 << 20
)

// tail is the segment that takes appends.
type tail struct {
	*segment
	file              env.File
	allocated, zeroed int64
	gathered          []byte // What has yet to be written, up to segment.end.
}

func (t *tail) write(rest []byte, zeroFill, direct bool) error {
	gathered, restAt := t.gathered, t.end-int64(len(rest))
	t.gathered = gathered[:0]
	ahead := max(t.end, minAhead) // A small log stays small.
	if t.end > t.allocated {
		size := t.end + min(ahead, allocateAhead)
		if err := t.file.Allocate(t.allocated, size-t.allocated); err != nil && !env.IsFull(err) {
			return err
		}
		t.allocated = size
	}
	if _, err := t.file.WriteAt(gathered, restAt-int64(len(gathered))); err != nil {
		return err
	}
	if direct {
		return env.WriteUncached(t.file, rest, restAt)
	}
	if len(rest) > 0 {
		if _, err := t.file.WriteAt(rest, restAt); err != nil {
			return err
		}
	}
	if t.end <= t.zeroed || !zeroFill {
		return nil
	}
	t.zeroed = min(t.end+zeroAhead, t.allocated)
	return env.WriteZeros(t.file, t.end, t.zeroed-t.end)
}
