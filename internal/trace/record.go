package trace

import (
	"bytes"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Record is one entry of a client's own trace. It is that client's word, by its clock.
type Record struct {
	// Type is Pub, SubBefore, SubAfter, EndTransaction or Recall.
	Type string `json:"type"`
	// Time is missing from some clients' SubAfter.
	Time   time.Time `json:"time,omitzero"`
	Region string    `json:"region,omitempty"`
	// Group and Topic lack their namespace.
	Group string `json:"group,omitempty"`
	Topic string `json:"topic,omitempty"`
	// RequestID pairs a SubBefore with its SubAfter.
	RequestID string   `json:"requestId,omitempty"`
	MessageID string   `json:"messageId"`
	OffsetID  string   `json:"offsetId,omitempty"`
	Tags      string   `json:"tags,omitempty"`
	Keys      []string `json:"keys,omitempty"`
	// StoreHost is the broker's address, and ClientHost the client's own.
	StoreHost  string `json:"storeHost,omitempty"`
	ClientHost string `json:"clientHost,omitempty"`
	BodyLength int64  `json:"bodyLength,omitempty"`
	CostMillis int64  `json:"costMillis,omitempty"`
	Retries    int64  `json:"retries,omitempty"`
	// MessageType is normal, half, commit, delayed or ordered.
	MessageType string `json:"messageType,omitempty"`
	Success     *bool  `json:"success,omitempty"`
	// ContextCode is success, timeout, exception, returned-null or failed.
	ContextCode      string `json:"contextCode,omitempty"`
	ExactlyOnce      string `json:"exactlyOnce,omitempty"`
	TransactionID    string `json:"transactionId,omitempty"`
	TransactionState string `json:"transactionState,omitempty"`
	FromCheck        bool   `json:"fromCheck,omitempty"`
}

const (
	fieldEnd  = "\x01"
	recordEnd = "\x02"

	// maxFields is above any layout. Later releases may add fields, which are ignored.
	maxFields = 32
	// cloudFields is the length of the SubAfter that Java 4.9 leaves unended in a cloud.
	cloudFields = 7
)

// layout is a type of record.
type layout struct {
	kind   Kind
	least  int // Fields, with the type.
	decode func(*Record, *fields)
}

var layouts = map[string]layout{
	"Pub":            {StepClientSent, 12, decodePub},
	"SubBefore":      {StepClientBegan, 8, decodeSubBefore},
	"SubAfter":       {StepClientFinished, 6, decodeSubAfter},
	"EndTransaction": {StepClientEnded, 13, decodeEndTransaction},
	"Recall":         {StepClientRecalled, 7, decodeRecall},
}

// HasRecords reports whether a message's body begins as a client's trace does.
func HasRecords(body []byte) bool {
	const longestType = len("EndTransaction")
	name, _, found := bytes.Cut(body[:min(len(body), longestType+1)], []byte(fieldEnd))
	_, known := layouts[string(name)]
	return found && known
}

// Records yields the records in the body of a trace message. It passes over those
// that it cannot read: nothing is escaped, so a key with a separator spoils its record.
func Records(body []byte) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for rest := range strings.SplitSeq(string(body), recordEnd) {
			for rest != "" {
				var text string
				text, rest = cutUnended(rest)
				if r, valid := decodeRecord(text); valid && !yield(r) {
					return
				}
			}
		}
	}
}

// cutUnended splits off a SubAfter that runs into the next record.
func cutUnended(text string) (first, rest string) {
	parts := strings.SplitN(text, fieldEnd, cloudFields+1)
	if len(parts) > cloudFields && parts[0] == "SubAfter" {
		next, _, _ := strings.Cut(parts[cloudFields], fieldEnd)
		if _, isType := layouts[next]; isType {
			return text[:len(text)-len(parts[cloudFields])], parts[cloudFields]
		}
	}
	return text, ""
}

func decodeRecord(text string) (r Record, valid bool) {
	parts := strings.SplitN(text, fieldEnd, maxFields)
	l, known := layouts[parts[0]]
	if !known || len(parts) < l.least {
		return r, false
	}
	r.Type = parts[0]
	f := fields{rest: parts[1:]}
	l.decode(&r, &f)
	return r, !f.bad && r.MessageID != ""
}

var (
	messageTypes = []string{"normal", "half", "commit", "delayed", "ordered"}
	contextCodes = []string{"success", "timeout", "exception", "returned-null", "failed"}
)

func decodeHead(r *Record, f *fields) { r.Time, r.Region, r.Group = f.time(), f.text(), f.text() }

func decodeSend(r *Record, f *fields) {
	decodeHead(r, f)
	r.Topic, r.MessageID, r.Tags, r.Keys, r.StoreHost = f.text(), f.text(), f.text(), f.keys(), f.text()
}

func decodePub(r *Record, f *fields) {
	decodeSend(r, f)
	r.BodyLength, r.CostMillis, r.MessageType = f.number(), f.number(), f.named(messageTypes)
	if len(f.rest) > 1 && f.rest[0] != "true" && f.rest[0] != "false" {
		r.OffsetID = f.text()
	}
	r.Success, r.ClientHost = f.flag(), f.text()
}

func decodeSubBefore(r *Record, f *fields) {
	decodeHead(r, f)
	r.RequestID, r.MessageID, r.Retries, r.Keys, r.ClientHost = f.text(), f.text(), f.number(), f.keys(), f.text()
}

func decodeSubAfter(r *Record, f *fields) {
	r.RequestID, r.MessageID, r.CostMillis, r.Success, r.Keys = f.text(), f.text(), f.number(), f.flag(), f.keys()
	if r.ContextCode = f.named(contextCodes); len(f.rest) == 1 {
		r.ExactlyOnce = f.text()
	} else {
		r.Time, r.Group = f.time(), f.text()
	}
}

func decodeEndTransaction(r *Record, f *fields) {
	decodeSend(r, f)
	r.MessageType, r.TransactionID, r.TransactionState = f.named(messageTypes), f.text(), f.text()
	r.FromCheck = f.text() == "true"
}

func decodeRecall(r *Record, f *fields) {
	decodeHead(r, f)
	r.Topic, r.MessageID, r.Success = f.text(), f.text(), f.flag()
}

// fields reads a record's fields in turn. Past the last, each is empty.
type fields struct {
	rest []string
	bad  bool
}

// text reads Java's word for a missing value as none.
func (f *fields) text() (text string) {
	if len(f.rest) > 0 {
		text, f.rest = f.rest[0], f.rest[1:]
	}
	if text == "null" {
		return ""
	}
	return text
}

func (f *fields) keys() []string { return SplitKeys(f.text()) }

// SplitKeys splits a message's keys at plain spaces only, as the index does.
func SplitKeys(keys string) []string {
	return slices.Collect(strings.FieldsFuncSeq(keys, func(r rune) bool { return r == ' ' }))
}

func (f *fields) number() int64 {
	text := f.text()
	n, err := strconv.ParseInt(text, 10, 64)
	f.bad = f.bad || err != nil && text != ""
	return n
}

func (f *fields) time() time.Time { return TimeOf(f.number()) }

func (f *fields) flag() *bool {
	text := f.text()
	if text == "" {
		return nil
	}
	f.bad = f.bad || text != "true" && text != "false"
	return new(text == "true")
}

// named spells out a code, and leaves one that it does not know as it is.
func (f *fields) named(names []string) string {
	text := f.text()
	if code, err := strconv.Atoi(text); err == nil && 0 <= code && code < len(names) {
		return names[code]
	}
	return text
}

// TimeOf returns the zero time for 0, which means none, and for what JSON cannot
// spell: a client may claim any time.
func TimeOf(milliseconds int64) time.Time {
	const year10000 = 253_402_300_800_000
	if milliseconds <= 0 || milliseconds >= year10000 {
		return time.Time{}
	}
	return time.UnixMilli(milliseconds).UTC()
}
