package store

import (
	"bytes"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/state"
)

// overlay holds the row changes that are proposed and not yet in the state.
type overlay struct {
	rows     map[string]proposedRow
	prefixes []proposedRow // Deleted, with the prefix as the value.
}

type proposedRow struct {
	value []byte // Nil if deleted.
	batch *batch
}

// forget drops the changes of an applied batch, unless a later one repeats them.
func (o *overlay) forget(b *batch) {
	for _, key := range b.keys {
		if o.rows[key].batch == b {
			delete(o.rows, key)
		}
	}
	o.prefixes = slices.DeleteFunc(o.prefixes, func(prefix proposedRow) bool { return prefix.batch == b })
}

func (d *Draft) row(key state.Key) ([]byte, error) {
	if row, ok := d.rows[string(key)]; ok {
		return row.value, nil
	}
	for _, prefix := range d.prefixes {
		if bytes.HasPrefix(key, prefix.value) {
			return nil, nil
		}
	}
	return d.store.row(key)
}

// put writes nothing for an unchanged row: clients repeat their offsets and
// subscriptions every few seconds.
func (d *Draft) put(key state.Key, value []byte) error {
	old, err := d.row(key)
	if err == nil && !bytes.Equal(old, value) {
		d.changeRow(kindPut, key, value)
	}
	return err
}

// Delete removes a row.
func (d *Draft) Delete(key state.Key) { d.changeRow(kindDelete, key, nil) }

func (d *Draft) changeRow(kind recordKind, key state.Key, value []byte) {
	b, name := d.appendRowRecord(kind, key, value), string(key)
	if d.rows[name].batch != b {
		b.keys = append(b.keys, name)
	}
	d.rows[name] = proposedRow{value, b}
}

// DeletePrefix removes all rows that start with prefix, if there are any.
func (d *Draft) DeletePrefix(prefix state.Key) error {
	found := false
	err := d.store.state.Scan(prefix, nil, func(state.Key, []byte) bool {
		found = true
		return false
	})
	if err != nil {
		return err
	}
	for key := range d.rows {
		if strings.HasPrefix(key, string(prefix)) {
			found = true
			delete(d.rows, key)
		}
	}
	if found {
		d.prefixes = append(d.prefixes, proposedRow{prefix, d.appendRowRecord(kindDeletePrefix, prefix, nil)})
	}
	return nil
}

// Value returns a row that is in no Table, or nil.
func (d *Draft) Value(key state.Key) ([]byte, error) { return d.row(key) }

// Set writes a row that is in no Table, and keeps the value, which may not be empty.
func (d *Draft) Set(key state.Key, value []byte) { d.changeRow(kindPut, key, value) }

// Scan visits the rows under a prefix in no order, with the rest of their keys.
func (d *Draft) Scan(prefix state.Key, visit func(name, value []byte)) error {
	err := d.store.state.Scan(prefix, nil, func(key state.Key, value []byte) bool {
		_, changed := d.rows[string(key)]
		if !changed && !slices.ContainsFunc(d.prefixes, func(deleted proposedRow) bool { return bytes.HasPrefix(key, deleted.value) }) {
			visit(key[len(prefix):], value)
		}
		return true
	})
	for key, row := range d.rows {
		if name, found := strings.CutPrefix(key, string(prefix)); found && row.value != nil {
			visit([]byte(name), row.value)
		}
	}
	return err
}

func (d *Draft) appendRowRecord(kind recordKind, key state.Key, value []byte) *batch {
	b, start := d.beginRecord(kind, uint32(len(key)))
	b.data = append(append(b.data, key...), value...)
	endRecord(b.data[start:])
	return b
}
