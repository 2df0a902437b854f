package store

import (
	"slices"
	"sync"

	"github.com/apogeemq/apogee/internal/recordbatch"
)

// regroupedSize is where a batch that is made of messages ends. A consumer checks and keeps one whole.
const regroupedSize = 256 << 10

// Batches gathers record batches back to back, as a Kafka fetch carries them.
type Batches struct {
	Data []byte
	// Room is how many bytes may yet be added.
	Room int
	// AtLeastOne lets the next batch in whatever its size.
	AtLeastOne bool
	// Zstd says that a batch has the codec that old clients lack.
	Zstd bool
	// Wasted is the size of a message that turned out not to fit once it was inflated.
	Wasted int
}

func (b *Batches) fits(size int) bool { return size <= b.Room || b.AtLeastOne }

// extend takes what has been appended to Data, if it fits.
func (b *Batches) extend(data []byte) bool {
	size := len(data) - len(b.Data)
	if !b.fits(size) {
		b.Data = data[:len(b.Data)]
		return false
	}
	b.Data, b.Room, b.AtLeastOne = data, b.Room-size, false
	return true
}

// Decoder returns what checks the batches that are to be appended.
func (s *Store) Decoder() *recordbatch.Decoder { return s.decoder }

// ReadBatches adds to out the messages of q from an offset in the log on. A stored batch is
// copied whole, so it may start earlier. It returns the offset after the last, also with an error.
func (s *Store) ReadBatches(out *Batches, q Queue, from int64) (next int64, err error) {
	r, g := s.newReader(), regroupers.Get().(*regrouper)
	defer r.close()
	defer g.close(out)
	const fewRows = 16 // Where rows are batches, more would mostly be read in vain.
	for next = from; next < q.Max; {
		rows, err := r.readRows(q, next, min(q.Max-next, fewRows+next-from))
		if err != nil {
			return next, err
		}
		r.prefetch(q, rows, out.Room)
		for _, row := range rows {
			isBatch, err := r.seek(row.Offset)
			after := next
			if isBatch {
				g.end(out)
				after, err = r.copyBatch(out, q, next)
			} else if err == nil {
				after, err = g.add(r, out, q, next)
			}
			if after == next || after == q.Max {
				return after, err
			}
			next = after
		}
	}
	return next, nil
}

// copyBatch adds the batch that seek found and returns its end, unless out has no room.
func (r *reader) copyBatch(out *Batches, q Queue, offset int64) (int64, error) {
	if !out.fits(r.size()) {
		return offset, nil
	}
	var b recordbatch.Stored
	start := len(out.Data)
	out.Data = slices.Grow(out.Data, r.size())
	err := r.loadBatch(out.Data[start:start+r.size()], &b)
	if err == nil {
		err = r.checkPlace(&b, q, offset)
	}
	if err != nil {
		return offset, err
	}
	out.extend(out.Data[:start+len(b.Batch)])
	out.Zstd = out.Zstd || b.Codec() == recordbatch.Zstd
	return b.End(), nil
}

// regrouper makes batches of single messages.
type regrouper struct {
	converter recordbatch.Converter
	builder   recordbatch.Builder
	start     int // Of the open batch.
	loaded    Messages
}

var regroupers = sync.Pool{New: func() any { return new(regrouper) }}

// add adds the message that seek found and returns the next offset, unless out has no room.
func (g *regrouper) add(r *reader, out *Batches, q Queue, offset int64) (int64, error) {
	if !out.fits(r.size()) {
		return offset, nil
	}
	m, err := r.loadQueued(&g.loaded, q, offset)
	if err != nil {
		return offset, err
	}
	if len(out.Data)-g.start >= regroupedSize {
		g.end(out)
	}
	data, builder, record := out.Data, g.builder, g.converter.Record(m)
	if builder.Count() == 0 {
		g.start, data = len(data), builder.Begin(data, offset)
	}
	if !out.extend(builder.Add(data, &record)) {
		out.Wasted = record.Size()
		return offset, nil
	}
	g.builder = builder
	return offset + 1, nil
}

func (g *regrouper) end(out *Batches) {
	if g.builder.Count() > 0 {
		g.builder.End(out.Data, recordbatch.Uncompressed, recordbatch.NoProducer)
	}
}

func (g *regrouper) close(out *Batches) {
	if g.end(out); cap(g.loaded.Data) <= largestSpare {
		regroupers.Put(g)
	}
}
