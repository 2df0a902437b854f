package recent

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/recordbatch"
	"github.com/apogeemq/apogee/internal/refusal"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	maxGaps = 1024
	// gapLife outlasts the batches that were in flight behind a refused one.
	gapLife = 30 * time.Second
)

// Gaps are the batches that one connection has been refused. A producer that a queue does
// not know may start at any sequence, so without them its second batch could overtake a
// refused first one, whose retries would then be out of sequence for ever.
type Gaps struct{ open map[gapKey]gap }

type gapKey struct {
	producer  int64
	topicHash uint32
	queue     int32
	epoch     int16
}

type gap struct {
	sequence int32
	until    time.Time
}

func gapKeyOf(topic string, queue int32, from recordbatch.Producer) gapKey {
	return gapKey{from.ID, message.Hash([]byte(topic)), queue, from.Epoch}
}

// Note takes the outcome of each batch, whoever has refused it.
func (g *Gaps) Note(topic string, queue int32, batch []byte, refused error) {
	if refused == nil && len(g.open) == 0 || len(batch) < recordbatch.HeaderSize {
		return
	}
	from, now := recordbatch.Batch(batch).Producer(), time.Now()
	if refused == nil {
		delete(g.open, gapKeyOf(topic, queue, from))
		return
	}
	if _, overtakes := g.before(topic, queue, from); overtakes || from.ID < 0 || errors.Is(refused, refusal.ErrOutOfSequence) {
		return
	}
	if g.open == nil {
		g.open = map[gapKey]gap{}
	} else if len(g.open) == maxGaps {
		maps.DeleteFunc(g.open, func(_ gapKey, old gap) bool { return now.After(old.until) })
	}
	if len(g.open) < maxGaps {
		g.open[gapKeyOf(topic, queue, from)] = gap{from.Sequence, now.Add(gapLife)}
	}
}

// before returns the sequence of a refused batch that this one would overtake.
func (g *Gaps) before(topic string, queue int32, from recordbatch.Producer) (sequence int32, found bool) {
	if g == nil {
		return 0, false
	}
	refused := g.open[gapKeyOf(topic, queue, from)]
	ahead := (from.Sequence - refused.sequence) & math.MaxInt32 // Sequences wrap.
	return refused.sequence, time.Now().Before(refused.until) && 0 < ahead && ahead < math.MaxInt32/2
}

// FirstAttempt returns the batch that one of count records repeats, or nil if it is its producer's next.
func (g *Gaps) FirstAttempt(known *store.Sequence, topic string, queue int32, from recordbatch.Producer, count int) (*store.Sequenced, error) {
	earlier, due := known.Batches(), int32(0)
	switch {
	case len(earlier) == 0: // It is new, or has been idle for so long that it is forgotten.
		var overtakes bool
		if due, overtakes = g.before(topic, queue, from); !overtakes {
			return nil, nil
		}
	case from.Epoch < known.Epoch:
		return nil, fmt.Errorf("%w: producer %d has gone on from epoch %d to %d", refusal.ErrOldEpoch, from.ID, from.Epoch, known.Epoch)
	case from.Epoch == known.Epoch:
		for i, batch := range earlier {
			if batch.Sequence == from.Sequence && int(batch.Count) == count {
				return &earlier[i], nil
			}
			due = (batch.Sequence + batch.Count) & math.MaxInt32
		}
	}
	if from.Sequence != due {
		return nil, fmt.Errorf("%w: producer %d sent %d where %d is due; send the earlier batches first", refusal.ErrOutOfSequence, from.ID, from.Sequence, due)
	}
	return nil, nil
}
