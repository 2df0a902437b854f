package broker

import (
	"errors"
	"maps"
	"math"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/recordbatch"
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
func (g *Gaps) Note(topic string, queue int32, batch []byte, refusal error) {
	if refusal == nil && len(g.open) == 0 || len(batch) < recordbatch.HeaderSize {
		return
	}
	from, now := recordbatch.Batch(batch).Producer(), time.Now()
	if refusal == nil {
		delete(g.open, gapKeyOf(topic, queue, from))
		return
	}
	if _, overtakes := g.before(topic, queue, from); overtakes || from.ID < 0 || errors.Is(refusal, ErrOutOfSequence) {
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
