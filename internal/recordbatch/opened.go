package recordbatch

import "fmt"

// Opened gives the records of a checked batch in any order. One that is used again
// allocates nothing. It is safe for concurrent reads.
type Opened struct {
	baseTimestamp int64
	records       []byte
	starts        []uint32
	inflated      []byte
}

// Open finds the records of a batch, into which the result may point.
func (d *Decoder) Open(b Batch, into *Opened) (err error) {
	into.baseTimestamp, into.records, into.starts = b.baseTimestamp(), b[HeaderSize:], into.starts[:0]
	if b.Codec() != Uncompressed {
		d.turns <- struct{}{}
		defer func() { <-d.turns }()
		if into.inflated, err = d.inflate(into.inflated, b); err != nil {
			return err
		}
		into.records = into.inflated
	}
	at := 0
	for range b.Count() {
		into.starts = append(into.starts, uint32(at))
		if _, at = field(into.records, at); at == malformed {
			return fmt.Errorf("%w: it has fewer records than it claims", ErrInvalid)
		}
	}
	return nil
}

// Record returns the record with an offset delta.
func (o *Opened) Record(delta int) (r Record) {
	encoded, _ := field(o.records, int(o.starts[delta]))
	r.read(encoded, o.baseTimestamp)
	return r
}

// Memory returns how many bytes it holds besides the batch.
func (o *Opened) Memory() int { return cap(o.inflated) + 4*cap(o.starts) }
