package index

// markEvery bounds the rows that a search by timestamp reads.
const markEvery = 64

// mark sums up a run as far as one of its rows. There is one after each row of several
// messages, so between marks rows and queue offsets go in step, and single messages
// pay next to nothing for either.
type mark struct {
	rows, messages uint32
	newest         int64
}

// marks are those of one run.
type marks struct {
	count int64
	at    func(i int64) (mark, error)
}

// around returns the last mark that is not yet past something, and the first that is.
// Either is zero if there is none.
func (m marks) around(isPast func(mark) bool) (before, after mark, err error) {
	for low, high := int64(0), m.count; low < high && err == nil; {
		middle := (low + high) / 2
		var found mark
		if found, err = m.at(middle); isPast(found) {
			after, high = found, middle
		} else {
			before, low = found, middle+1
		}
	}
	return before, after, err
}

// rowOf returns which of a run's rows has a queue offset.
func (m marks) rowOf(offset int64, run *Run, rows int64) (int64, error) {
	skip := offset - run.First
	if rows == run.End-run.First {
		return skip, nil
	}
	before, after, err := m.around(func(at mark) bool { return int64(at.messages) > skip })
	if after.rows != 0 {
		rows = int64(after.rows)
	}
	return min(int64(before.rows)+skip-int64(before.messages), rows-1), err
}

func (m marks) approach(timestamp int64, run *Run) (int64, error) {
	before, _, err := m.around(func(at mark) bool { return at.newest >= timestamp })
	return run.First + int64(before.messages), err
}
