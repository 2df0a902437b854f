package recordbatch

import (
	"bytes"
	"encoding/base64"

	"github.com/apogeemq/apogee/internal/message"
)

// headerBodyError says why a value is still compressed as a RocketMQ client sent it.
const headerBodyError = "APOGEE_BODY_ERROR"

// Converter shows messages as records. What it returns holds until its next call.
type Converter struct {
	inflater       message.Inflater
	headers, exact []byte
	scratch        []byte
	restored       map[uint64]bool // The headers that restore has added, by headerHash.
}

// Record returns a message as a Kafka consumer gets it.
func (c *Converter) Record(stored message.Stored) Record {
	r := Record{Timestamp: stored.Timestamp(), Value: stored.Body(), Headers: Headers{Encoded: c.headers[:0]}}
	properties := stored.Properties()
	// An application that forwards a record's message may have changed its other properties.
	restored := c.restore(&r, properties.Get(message.PropertyRecord))
	for name, value := range properties.All {
		switch string(name) {
		case message.PropertyKeys:
			if !restored || !bytes.Equal(value, keyText(&c.scratch, r.Key)) {
				r.Key = value
			}
		case message.PropertyTag, message.PropertyUniqueID, message.PropertyOrderingKey, "RETRY_TOPIC", "ORIGIN_MESSAGE_ID", "TRACE_CONTEXT":
		default:
			if isPlumbing(name) || restored && c.restored[headerHash(name, value)] {
				continue
			}
		}
		r.Headers.Add(name, value)
	}
	// A body that cannot be inflated must not keep a consumer from those behind it.
	if body, err := c.inflater.Inflate(r.Value, stored.SysFlag(), MaxInflatedSize); err != nil {
		r.Headers.Add([]byte(headerBodyError), []byte(err.Error()))
	} else {
		r.Value = body
	}
	c.headers = r.Headers.Encoded
	return r
}

// restore believes the property no more than a batch, since any sender can set it.
func (c *Converter) restore(r *Record, property []byte) (restored bool) {
	var err error
	if c.exact, err = base64.RawStdEncoding.AppendDecode(c.exact[:0], property); err != nil || len(c.exact) == 0 {
		return false
	}
	var headers Headers
	key, at := field(c.exact, 1)
	if !headers.read(c.exact, at) || !headers.addUp() {
		return false
	}
	r.Key, r.Headers = key, Headers{headers.Count, append(r.Headers.Encoded, headers.Encoded...)}
	if c.exact[0] == 1 && len(r.Value) == 0 {
		r.Value = nil
	}
	c.restored = map[uint64]bool{}
	for name, value := range headers.All {
		if steers(name) {
			c.scratch = append(append(c.scratch[:0], escapePrefix...), name...)
			name = c.scratch
		}
		c.restored[headerHash(name, value)] = true
	}
	return true
}

func headerHash(name, value []byte) uint64 {
	return uint64(message.Hash(name))<<32 | uint64(message.Hash(value))
}
