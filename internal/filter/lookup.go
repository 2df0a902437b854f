package filter

import (
	"bytes"

	"github.com/apogeemq/apogee/internal/message"
)

// lookup finds one property. It gives what Properties.Get gives, several times
// sooner, because it searches for the name instead of splitting every pair.
type lookup struct {
	prefix   []byte // The name and the separator after it.
	valueEnd byte
}

func newLookup(name string) lookup {
	pair := message.Properties{}.With(name, "")
	return lookup{prefix: pair[:len(pair)-1], valueEnd: pair[len(pair)-1]}
}

func (l *lookup) in(p message.Properties) (found []byte) {
	for rest := []byte(p); ; {
		at := bytes.Index(rest, l.prefix)
		if at < 0 {
			return found
		}
		startsPair := at == 0 || rest[at-1] == l.valueEnd
		value := rest[at+len(l.prefix):]
		if end := bytes.IndexByte(value, l.valueEnd); end >= 0 {
			value, rest = value[:end], value[end+1:]
		} else {
			rest = nil
		}
		if startsPair && len(value) > 0 {
			found = value
		}
	}
}
