package history

import "sync/atomic"

// allowance bounds the rate of rows that only clients' faults cause. Its zero value is full.
type allowance struct{ spent atomic.Int64 }

// An allowance counts rows of about 500 bytes. At this rate they do not crowd out the deliveries.
const burst, rowsPerSecond = 32 << 10, 100

func (a *allowance) isLeft() bool { return a.spent.Load() < burst }

func (a *allowance) take(cost int) bool {
	left := a.isLeft()
	if left {
		a.spent.Add(int64(cost))
	}
	return left
}

func (a *allowance) refill() { a.spent.Add(-min(rowsPerSecond, a.spent.Load())) }
