package message

import (
	"bytes"

	"github.com/zeebo/xxh3"
)

// Properties that mean something to the broker.
const (
	PropertyTag      = "TAGS"
	PropertyKeys     = "KEYS"     // Separated by spaces.
	PropertyUniqueID = "UNIQ_KEY" // What applications see as the message id.

	PropertyOrderingKey   = "__SHARDINGKEY"
	PropertyProducerGroup = "PGROUP" // Of a transaction.
	// PropertyTraceWriter is the account that sent a message to a trace topic which all share.
	PropertyTraceWriter = "TRACE_ACCOUNT"
	// PropertyRecord has what other properties cannot say of a Kafka record, so that a copy
	// of its message is the same record again.
	PropertyRecord = "APOGEE_RECORD"
)

const (
	nameEnd  = 0x01
	valueEnd = 0x02
)

// Properties is a list of names and values: name, 0x01, value, 0x02. The last
// separator is optional, and nothing is escaped.
type Properties []byte

// With returns a copy of p with one more property.
func (p Properties) With(name, value string) Properties {
	p = append(make(Properties, 0, len(p)+len(name)+len(value)+3), p...)
	if len(p) > 0 && p[len(p)-1] != valueEnd {
		p = append(p, valueEnd)
	}
	return append(append(append(append(p, name...), nameEnd), value...), valueEnd)
}

// Append adds a property in place to a list that is empty or was made by Append.
func (p Properties) Append(name, value []byte) Properties {
	return append(append(append(append(p, name...), nameEnd), value...), valueEnd)
}

// WithDefault is With, unless p has the property or no room for it.
func (p Properties) WithDefault(name, value string) Properties {
	if p.Get(name) != nil || len(p)+len(name)+len(value)+3 > MaxPropertiesSize {
		return p
	}
	return p.With(name, value)
}

// AddProperties adds to those of the stored message that begins at start and ends
// buf, unless it has no room for more or ends with them already.
func AddProperties(buf []byte, start int, more Properties) []byte {
	own := Stored(buf[start:]).Properties()
	if len(own)+1+len(more) > MaxPropertiesSize || bytes.HasSuffix(own, more) {
		return buf
	}
	at := len(buf) - len(own)
	if len(own) > 0 && own[len(own)-1] != valueEnd {
		buf = append(buf, valueEnd)
	}
	buf = append(buf, more...)
	be.PutUint16(buf[at-2:], uint16(len(buf)-at))
	be.PutUint32(buf[start+atSize:], uint32(len(buf)-start))
	return buf
}

func (p Properties) cutPair() (pair []byte, rest Properties) {
	if end := bytes.IndexByte(p, valueEnd); end >= 0 { //nolint:modernize // Every send comes here, and bytes.Cut adds two calls.
		return p[:end], p[end+1:]
	}
	return p, nil
}

// All yields each property. Like the clients, it skips pairs that lack a name or a value.
func (p Properties) All(yield func(name, value []byte) bool) {
	for len(p) > 0 {
		var pair []byte
		pair, p = p.cutPair()
		if at := bytes.IndexByte(pair, nameEnd); at > 0 && at < len(pair)-1 && !yield(pair[:at], pair[at+1:]) {
			return
		}
	}
}

// Get returns the named value, or nil. Of repeated names the last counts, as
// clients read properties into a map.
func (p Properties) Get(name string) (found []byte) {
	// A search for the name is faster than a walk through every pair.
	for from := 0; from < len(p); {
		at := bytes.Index(p[from:], []byte(name))
		if at < 0 {
			break
		}
		at, from = from+at, from+at+1
		if rest := p[at+len(name):]; (at == 0 || p[at-1] == valueEnd) && len(rest) > 1 && rest[0] == nameEnd && rest[1] != valueEnd {
			found, _, _ = bytes.Cut(rest[1:], []byte{valueEnd})
			from = at + len(name) + len(found) + 2
		}
	}
	return found
}

// Labels are the properties by which a message is filtered and found.
type Labels struct{ Tag, Keys, UniqueID []byte }

// Labels reads all three in one pass. It runs for every message that is stored, so
// unlike All it searches only for the end of each pair.
func (p Properties) Labels() (l Labels) {
	for len(p) > 0 {
		var pair []byte
		pair, p = p.cutPair()
		switch {
		case isPairOf(pair, PropertyTag):
			l.Tag = pair[len(PropertyTag)+1:]
		case isPairOf(pair, PropertyKeys):
			l.Keys = pair[len(PropertyKeys)+1:]
		case isPairOf(pair, PropertyUniqueID):
			l.UniqueID = pair[len(PropertyUniqueID)+1:]
		}
	}
	return l
}

func isPairOf(pair []byte, name string) bool {
	return len(pair) > len(name)+1 && pair[len(name)] == nameEnd && string(pair[:len(name)]) == name
}

// SearchKeys yields every key that finds the message: its unique id and each of its keys.
func (l Labels) SearchKeys(yield func(key []byte) bool) {
	if l.UniqueID != nil && !yield(l.UniqueID) {
		return
	}
	for rest := l.Keys; len(rest) > 0; {
		var key []byte
		if key, rest, _ = bytes.Cut(rest, []byte{' '}); len(key) > 0 && !yield(key) {
			return
		}
	}
}

// Has reports whether a key finds the message. That of a Kafka record may have spaces.
func (l Labels) Has(key []byte) bool {
	if len(key) > 0 && bytes.Equal(l.Keys, key) {
		return true
	}
	for own := range l.SearchKeys {
		if bytes.Equal(own, key) {
			return true
		}
	}
	return false
}

// Hash is what indexes keep of a tag or key. It is stored, so it cannot change.
func Hash(label []byte) uint32 { return uint32(xxh3.Hash(label)) }
