package index_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/sim/disk"
)

const (
	path        = "/index"
	firstOffset = 1000
	spacing     = 10
)

var identity = index.Identity{Group: 7, Segment: 3}

// segment is what an index should know. Message i lies at distance and offset i*spacing.
type segment struct {
	builder *index.Builder
	count   int
	rows    map[index.Queue][]index.Row
	keys    map[string][][2]uint32 // Topic and offset.
}

func randomSegment(seed uint64, count, queues int) segment {
	rng := rand.New(rand.NewPCG(seed, 0))
	s := segment{index.NewBuilder(), count, map[index.Queue][]index.Row{}, map[string][][2]uint32{}}
	for i := range count {
		q := index.QueueOf(2*rng.Uint32N(3), rng.Int32N(int32(queues)))
		key, offset := fmt.Sprint(rng.IntN(count)), uint32(i*spacing)
		m := message.Message{Properties: message.Properties{}.With(message.PropertyKeys, key).With(message.PropertyTag, key)}
		stamp := message.Stamp{Queue: q.Number(), QueueOffset: int64(firstOffset + len(s.rows[q])), StoreTime: int64(i)}
		s.builder.Add(q.Topic(), message.Append(nil, &m, &stamp), offset, offset)
		s.rows[q] = append(s.rows[q], index.Row{Time: int64(i), Offset: offset, TagHash: message.Hash([]byte(key))})
		s.keys[key] = slices.Insert(s.keys[key], 0, [2]uint32{q.Topic(), offset})
	}
	return s
}

var errWrong = errors.New("a wrong answer")

// compare returns the first error of a lookup, or errWrong.
func (s segment) compare(ix index.Index) error {
	expect := func(right bool, err error) error {
		if err == nil && !right {
			return errWrong
		}
		return err
	}
	for q, want := range s.rows {
		var got []index.Row
		for buffer, n := make([]index.Row, 300), 1; n > 0; got = append(got, buffer[:n]...) {
			var err error
			if n, err = ix.Rows(q, int64(firstOffset+len(got)), buffer); err != nil {
				return err
			}
		}
		before, err := ix.Rows(q, firstOffset-1, make([]index.Row, 1))
		has, hasErr := ix.HasTopic(q.Topic())
		hasOdd, oddErr := ix.HasTopic(q.Topic() + 1)
		if err := expect(slices.Equal(got, want) && before == 0 && has && !hasOdd, errors.Join(err, hasErr, oddErr)); err != nil {
			return err
		}
	}
	for distance := uint32(0); distance < uint32(s.count*spacing); distance += spacing / 2 {
		offset, before, found, err := ix.AtPosition(distance)
		if err := expect(found && before == distance%spacing && offset == distance-before, err); err != nil {
			return err
		}
	}
	for key, want := range s.keys {
		var got [][2]uint32
		err := ix.WithKey(message.Hash([]byte(key)), func(topic, offset uint32) bool {
			got = append(got, [2]uint32{topic, offset})
			return true
		})
		if err := expect(slices.Equal(got, want), err); err != nil {
			return err
		}
	}
	return nil
}

func (s segment) compareFile(d *disk.Disk, id index.Identity) error {
	file, err := index.Open(d, path, id)
	if err != nil {
		return err
	}
	defer file.Close()
	return errors.Join(s.compare(file), file.Verify())
}

func TestBuilderAndFileAnswerAlike(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := randomSegment(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(0, 2000).Draw(t, "messages"), rapid.IntRange(1, 300).Draw(t, "queues"))
		d := disk.New()
		if err := errors.Join(s.compare(s.builder), s.builder.Write(d, path, identity), s.compareFile(d, identity)); err != nil {
			t.Fatal(err)
		}
	})
}

func TestFileOfAnotherSegmentIsDamage(t *testing.T) {
	s, d := randomSegment(1, 20_000, 4), disk.New()
	if err := errors.Join(s.builder.Write(d, path, identity), s.compareFile(d, identity)); err != nil {
		t.Fatal(err)
	}
	if _, damaged := errors.AsType[*env.Damage](s.compareFile(d, index.Identity{Group: 7, Segment: 4})); !damaged {
		t.Fatal("the file was believed")
	}
}

func FuzzDamagedFile(f *testing.F) {
	f.Add(uint16(12), []byte{0xFF})
	f.Add(uint16(9000), []byte("garbage"))
	s := randomSegment(1, 500, 4)
	f.Fuzz(func(t *testing.T, offset uint16, garbage []byte) {
		d := disk.New()
		if err := s.builder.Write(d, path, identity); err != nil {
			t.Fatal(err)
		}
		if d.Overwrite(path, int64(offset), garbage) == nil && errors.Is(s.compareFile(d, identity), errWrong) {
			t.Fatal("damage gave a wrong answer and no error")
		}
	})
}
