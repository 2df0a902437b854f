package store

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/apogeemq/apogee/internal/state"
)

// Table is a kind of row that the leader puts and deletes through the log. Values
// are JSON, so a later release can add fields.
//
// Keys that go through the log start with a lower-case letter, and those that each
// replica derives with an upper-case one. All lower-case letters are in use, so a new
// table shares one and has a tag after it, as those in pop_rows.go do.
type Table[V any] byte

// Rows is a source of rows: the Store for what is applied, or a Draft for that
// and all that is proposed.
type Rows interface {
	row(key state.Key) ([]byte, error)
}

// Key starts the key of one of the table's rows.
func (t Table[V]) Key() state.Key { return state.NewKey(byte(t)) }

// Get returns a row's value.
func (t Table[V]) Get(from Rows, key state.Key) (value V, found bool, err error) {
	encoded, err := from.row(key)
	if encoded == nil || err != nil {
		return value, false, err
	}
	value, err = t.decode(encoded)
	return value, true, err
}

// Each visits the applied rows that start with prefix, in order. It may not keep the key.
func (t Table[V]) Each(s *Store, prefix state.Key, visit func(key state.Key, value V)) error {
	var bad error
	err := s.state.Scan(prefix, nil, func(key state.Key, encoded []byte) bool {
		var value V
		if value, bad = t.decode(encoded); bad == nil {
			visit(key, value)
		}
		return bad == nil
	})
	return errors.Join(err, bad)
}

// All returns the value of every applied row.
func (t Table[V]) All(s *Store) (values []V, err error) {
	if err := t.Each(s, t.Key(), func(_ state.Key, value V) { values = append(values, value) }); err != nil {
		return nil, err
	}
	return values, nil
}

// Put sets a row, unless it has that value already.
func (t Table[V]) Put(d *Draft, key state.Key, value V) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return d.put(key, encoded)
}

func (t Table[V]) decode(encoded []byte) (value V, err error) {
	if err = json.Unmarshal(encoded, &value); err != nil {
		err = fmt.Errorf("a row of table %c: %w", t, err)
	}
	return value, err
}
