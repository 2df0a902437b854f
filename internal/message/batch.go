package message

import "fmt"

// An entry of a batch send is: total size (4), two unused words (8), flag (4),
// the body behind a 4-byte length, and the properties behind a 2-byte one.
const (
	atEntryFlag     = 12
	atEntryBodySize = 16
	atEntryBody     = 20

	// MaxBatchCount is more messages than a client's 4 MiB batch holds once each has an id.
	MaxBatchCount = 1 << 16
)

// AppendBatchEntry adds m's flag, body and properties to the body of a batch send.
func AppendBatchEntry(dst []byte, m *Message) []byte {
	dst = be.AppendUint32(dst, uint32(atEntryBody+len(m.Body)+2+len(m.Properties)))
	dst = be.AppendUint64(dst, 0)
	dst = be.AppendUint32(dst, uint32(m.Flag))
	dst = append(be.AppendUint32(dst, uint32(len(m.Body))), m.Body...)
	return append(be.AppendUint16(dst, uint16(len(m.Properties))), m.Properties...)
}

// SplitBatch appends the messages in batch's body to dst. Each takes from batch
// the fields that an entry lacks.
func SplitBatch(dst []Message, batch *Message) ([]Message, error) {
	for b, count := batch.Body, 1; len(b) > 0; count++ {
		if count > MaxBatchCount {
			return dst, fmt.Errorf("%w: a batch holds at most %d messages; split it", ErrMalformed, MaxBatchCount)
		}
		m := *batch
		var ok bool
		if b, ok = cutBatchEntry(b, &m); !ok {
			return dst, fmt.Errorf("%w: entry %d of the batch is longer than the request's body", ErrMalformed, count)
		}
		dst = append(dst, m)
	}
	return dst, nil
}

func cutBatchEntry(b []byte, m *Message) (rest []byte, ok bool) {
	if len(b) < atEntryBody {
		return nil, false
	}
	bodyEnd := atEntryBody + int64(be.Uint32(b[atEntryBodySize:]))
	if bodyEnd+2 > int64(len(b)) {
		return nil, false
	}
	end := bodyEnd + 2 + int64(be.Uint16(b[bodyEnd:]))
	if end > int64(len(b)) {
		return nil, false
	}
	m.Flag, m.Body, m.Properties = int32(be.Uint32(b[atEntryFlag:])), b[atEntryBody:bodyEnd], b[bodyEnd+2:end]
	return b[end:], true
}
