package recent

import (
	"bytes"
	"maps"

	"github.com/zeebo/xxh3"

	"github.com/apogeemq/apogee/internal/message"
)

const (
	idPrefix = message.PropertyUniqueID + "\x01"
	// bodySample is how much of a body tells apart the messages that share an id.
	bodySample = 128
)

// Fingerprint is equal for two attempts at one request. It looks only at the first
// of a batch's messages, and reports whether that has an id. It is stored, so it cannot change.
func Fingerprint(topic string, messages []message.Message) (fingerprint uint64, hasID bool) {
	// A sum, since the Go client writes the properties in another order each time.
	for rest := []byte(messages[0].Properties); len(rest) > 0; {
		pair := rest
		if end := bytes.IndexByte(rest, '\x02'); end >= 0 {
			pair, rest = rest[:end], rest[end+1:]
		} else {
			rest = nil
		}
		hasID = hasID || len(pair) > len(idPrefix) && string(pair[:len(idPrefix)]) == idPrefix
		fingerprint += xxh3.Hash(pair)
	}
	if !hasID {
		return 0, false
	}
	const odd = 0x9E3779B97F4A7C15
	body := messages[0].Body
	fingerprint = (fingerprint*odd+xxh3.HashString(topic))*odd + xxh3.Hash(body[:min(len(body), bodySample)])
	return (fingerprint*odd+uint64(len(body)))*odd + uint64(len(messages)), true
}

// Same reports whether two messages have an id, and differ at most in the order of
// their properties and in when and where they were born.
func Same(a, b *message.Message) bool {
	return a.Flag == b.Flag && a.SysFlag == b.SysFlag && bytes.Equal(a.Body, b.Body) && a.Properties.Get(message.PropertyUniqueID) != nil &&
		(bytes.Equal(a.Properties, b.Properties) || maps.Equal(asSet(a.Properties), asSet(b.Properties)))
}

func asSet(p message.Properties) map[string]string {
	set := map[string]string{}
	for name, value := range p.All {
		set[string(name)] = string(value)
	}
	return set
}
