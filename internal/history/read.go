package history

import (
	"encoding/json"
	"fmt"

	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// eachRow visits the JSON rows about a subject.
func eachRow[V any](history store.Chronicle, subject store.Subject, visit func(V) (more bool)) error {
	var bad error
	err := history.About(subject, func(_ uint64, row []byte) bool {
		var value V
		bad = json.Unmarshal(row, &value)
		return bad == nil && visit(value)
	})
	if bad != nil {
		return fmt.Errorf("a row of the history: %w", bad)
	}
	return err
}

// Notes visits the steps that were noted for the message at a position.
func Notes(past store.Chronicle, position int64, visit func(trace.Step) (more bool)) error {
	return eachRow(past, store.Subject{Letter: notesByPosition, Number: uint64(position)}, visit)
}

// StraysWithKey visits, oldest first, the strays that may have a key or id.
func StraysWithKey(past store.Chronicle, key []byte, visit func(Stub) (more bool)) error {
	return eachRow(past, straySubject(key), visit)
}

// StraysAt visits what is known of a message that has expired at a position.
func StraysAt(past store.Chronicle, position int64, visit func(Stub) (more bool)) error {
	return eachRow(past, store.Subject{Letter: straysByPosition, Number: uint64(position)}, visit)
}
