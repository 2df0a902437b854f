package wire

// Requests about per-message consumption.
const (
	QueryAssignment Code = 400
	SetRequestMode  Code = 401
	Pop             Code = 200050
	Ack             Code = 200051
	ChangeInvisible Code = 200053
	AckBatch        Code = 200151
)

// Their results.
const (
	ReceiptRefused Code = 208
	PollingFull    Code = 209
	PollingTimeout Code = 210
)

// The codes that a binary header has no room for, and where a relay's link puts them.
const (
	firstWideCode, firstNarrowCode = 200_000, 31_000
	wideCodes                      = 1000
)

// Narrow returns a code that fits a binary header, if this is one of per-message consumption.
func (c Code) Narrow() Code { return c.moved(firstWideCode, firstNarrowCode) }

// Widen undoes Narrow.
func (c Code) Widen() Code { return c.moved(firstNarrowCode, firstWideCode) }

func (c Code) moved(from, to Code) Code {
	if c >= from && c < from+wideCodes {
		return c - from + to
	}
	return c
}
