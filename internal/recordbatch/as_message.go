package recordbatch

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"unicode/utf8"

	"github.com/apogeemq/apogee/internal/message"
)

const (
	// HeaderTag is the one header that means something to the broker: it sets the message's tag.
	HeaderTag = "apogee-tag"
	// escapePrefix is put before a header's name if a property of that name would steer a broker or client.
	escapePrefix = "header."

	maxKeyText = 4 << 10
	maxTag     = 255
	// maxProperties leaves room for what retries and receipts add.
	maxProperties = message.MaxPropertiesSize - 2<<10
	// maxShownHeaders bounds the search for repeated names.
	maxShownHeaders = 256
)

// Tag returns the tag that the record's last HeaderTag sets, or nil.
func (r *Record) Tag() (tag []byte) {
	for name, value := range r.Headers.All {
		if string(name) == HeaderTag {
			tag = value
		}
	}
	if len(tag) > maxTag || !isText(tag) {
		return nil
	}
	return tag
}

// isText reports whether b can be a property's name or value in every client.
func isText(b []byte) bool {
	const ones = 0x0101010101010101
	rest, ascii := b, true
	// Eight printable ASCII bytes at once, since every key comes through here.
	for len(rest) >= 8 && (be.Uint64(rest)|(be.Uint64(rest)-' '*ones))&(0x80*ones) == 0 {
		rest = rest[8:]
	}
	for _, c := range rest {
		if c < ' ' {
			return false
		}
		ascii = ascii && c < utf8.RuneSelf
	}
	return len(b) > 0 && (ascii || utf8.Valid(b))
}

// keyText returns a key as the property KEYS has it, or nil. It may use the buffer.
func keyText(buffer *[]byte, key []byte) []byte {
	if len(key) == 0 || len(key) > maxKeyText {
		return nil
	}
	if isText(key) {
		return key
	}
	*buffer = hex.AppendEncode(append((*buffer)[:0], "0x"...), key)
	return *buffer
}

// isPlumbing reports whether a property is known not to be an application's.
func isPlumbing(name []byte) bool {
	switch string(name) {
	case "DIVERTED", "UNWANTED_SINCE", "1ST_POP_TIME":
		return true
	}
	return message.IsSystemProperty(string(name))
}

// steers reports whether a property may mean something to a broker or a client.
func steers(name []byte) bool {
	return isPlumbing(name) ||
		bytes.HasPrefix(name, []byte("__")) && !bytes.HasSuffix(name, []byte("__")) || // Spring's __TypeId__ steers nothing here.
		bytes.HasPrefix(name, []byte("INNER_")) || bytes.HasPrefix(name, []byte("APOGEE_"))
}

// Expander shows records as messages. What it returns holds until its next call.
type Expander struct {
	properties    message.Properties
	scratch, name []byte
	names         []uint32 // Hashes.
}

// Message returns a stored batch's record as a message, and the stamp that goes with it
// but for the topic.
func (e *Expander) Message(s *Stored, delta int, r *Record) (message.Message, message.Stamp) {
	e.scratch = s.AppendID(e.scratch[:0], delta)
	e.properties = e.properties[:0].Append([]byte(message.PropertyUniqueID), e.scratch)
	m := message.Message{Body: r.Value, Properties: e.addProperties(r), BornTime: r.Timestamp, BornHost: s.bornHost()}
	if r.Timestamp < 0 {
		m.BornTime = s.StoreTime()
	}
	return m, message.Stamp{Queue: s.Queue(), QueueOffset: s.BaseOffset() + int64(delta), Position: s.Position() + int64(delta), StoreTime: s.StoreTime()}
}

// Properties returns those of a record that is not stored, and so has no id.
func (e *Expander) Properties(r *Record) message.Properties {
	e.properties = e.properties[:0]
	return e.addProperties(r)
}

// HasKey reports whether the record's message has exactly these KEYS.
func (e *Expander) HasKey(r *Record, keys []byte) bool {
	return len(keys) > 0 && bytes.Equal(keyText(&e.scratch, r.Key), keys)
}

func (e *Expander) addProperties(r *Record) message.Properties {
	key := keyText(&e.scratch, r.Key)
	if key != nil {
		e.properties = e.properties.Append([]byte(message.PropertyKeys), key)
	}
	exact := r.Value != nil && (r.Key == nil || key != nil && len(key) == len(r.Key))
	if r.Headers.Count > 0 && !e.addHeaders(r) || !exact {
		e.addExact(r)
	}
	return e.properties
}

// addHeaders adds those that are text and have room, and reports whether the properties say all.
func (e *Expander) addHeaders(r *Record) (exact bool) {
	if tag := r.Tag(); tag != nil {
		e.properties = e.properties.Append([]byte(message.PropertyTag), tag)
	}
	exact, e.names = true, e.names[:0]
	for name, value := range r.Headers.All {
		if len(e.names) == maxShownHeaders {
			return false
		}
		if len(e.properties)+len(escapePrefix)+len(name)+len(value) > maxProperties || !isText(name) || !isText(value) {
			exact = false
			continue
		}
		hash := message.Hash(name)
		exact, e.names = exact && !slices.Contains(e.names, hash), append(e.names, hash)
		if steers(name) {
			e.name = append(append(e.name[:0], escapePrefix...), name...)
			name, exact = e.name, false
		}
		e.properties = e.properties.Append(name, value)
	}
	return exact
}

// addExact writes, in base64, whether the value is null (1), the key and the headers.
func (e *Expander) addExact(r *Record) {
	const numbers = 16
	if len(e.properties)+base64.RawStdEncoding.EncodedLen(numbers+len(r.Key)+len(r.Headers.Encoded)) > maxProperties {
		return
	}
	if e.scratch = append(e.scratch[:0], 0); r.Value == nil {
		e.scratch[0] = 1
	}
	e.scratch = r.Headers.appendTo(appendField(e.scratch, r.Key))
	e.name = base64.RawStdEncoding.AppendEncode(e.name[:0], e.scratch)
	e.properties = e.properties.Append([]byte(message.PropertyRecord), e.name)
}
