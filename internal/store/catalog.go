package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/state"
)

// The rows that apply derives, alike on every replica. Their values are packed
// little-endian numbers.
var (
	marksKey    = state.NewKey('A') // marks.
	segmentsKey = state.NewKey('S') // By number: a closed Segment.
	runEndsKey  = state.NewKey('E') // By segment number: the queue and end of each of its runs.
	runsKey     = state.NewKey('R') // By queue and end offset: run.
	minimumsKey = state.NewKey('M') // By queue: its first offset that is kept, if not 0.
)

const stateVersion = 1

// marks say how far the state has got. Every batch writes them.
type marks struct {
	Version uint32
	Group   uint64
	// Applied is the last entry that changed the state.
	Applied uint64
	// The active segment's index is only in memory, so a replay starts with the
	// segment, and up to Applied it only indexes.
	ActiveSegment, ActiveFirstIndex uint64
	ActiveFirstPosition             int64
}

// Segment describes one segment of the log.
type Segment struct {
	Number        uint64
	Size          int64
	FirstPosition int64
	// FirstTime and LastTime are store times of messages, and 0 if it has none.
	FirstTime, LastTime int64
}

// run places a queue's offsets in a closed segment.
type run struct {
	segment    uint64
	first, end int64
	lastTime   int64
	newest     int64 // The largest timestamp.
}

func runKey(q index.Queue, end int64) state.Key { return runsKey.Number(uint64(q)).Number(uint64(end)) }

func (r run) encode() []byte {
	b := le.AppendUint64(le.AppendUint64(make([]byte, 0, 32), r.segment), uint64(r.first))
	return le.AppendUint64(le.AppendUint64(b, uint64(r.lastTime)), uint64(r.newest))
}

func decodeRun(key state.Key, value []byte) run {
	return run{le.Uint64(value), int64(le.Uint64(value[8:])), int64(key.NumberAt(len(key) - 8)), int64(le.Uint64(value[16:])), int64(le.Uint64(value[24:]))}
}

// topicPrefix covers a table's rows for all queues of a topic.
func topicPrefix(table state.Key, topic uint32) state.Key {
	return table.Number(uint64(index.QueueOf(topic, 0)))[:len(table)+4]
}

func pack(value any) []byte {
	b, err := binary.Append(nil, le, value)
	if err != nil {
		panic(err) // Only a type without a fixed size fails.
	}
	return b
}

// catalog is the state's account of the log.
type catalog struct {
	marks
	closed []Segment
}

// readCatalog checks that the state belongs to this log and fits it. A nil db is an empty state.
func readCatalog(db *state.DB, dir string, files log.Files, firstSegment, lastIndex uint64) (c catalog, err error) {
	c.marks = marks{Version: stateVersion, Group: files.Group(), ActiveSegment: log.FirstSegment, ActiveFirstIndex: log.FirstIndex}
	dir = filepath.Join(dir, stateDir)
	if db != nil {
		if err := c.read(db, dir); err != nil {
			return c, err
		}
	}
	switch {
	case c.Group != files.Group():
		return c, fmt.Errorf("%s belongs to broker group %x and the log beside it to group %x; put back the directories that belong together", dir, c.Group, files.Group())
	case c.Applied > lastIndex:
		return c, fmt.Errorf("the log ends at entry %d in %s, and %s has applied entry %d: synced entries are missing; restore the directory from a backup",
			lastIndex, filepath.Dir(files.Path(firstSegment)), dir, c.Applied)
	case c.firstSegment() < firstSegment:
		return c, fmt.Errorf("%s is missing or out of date: it needs log segment %d, and retention has deleted all before %d; restore the directory from a backup",
			dir, c.firstSegment(), firstSegment)
	}
	for _, segment := range c.closed {
		if err := files.CheckSize(segment.Number, segment.Size); err != nil {
			return c, err
		}
	}
	return c, nil
}

func (c *catalog) read(db *state.DB, dir string) error {
	saved, err := db.Get(marksKey)
	if saved == nil || err != nil {
		return err
	}
	if err := env.CheckVersion(dir, le.Uint32(saved), stateVersion); err != nil {
		return err
	}
	_, bad := binary.Decode(saved, le, &c.marks)
	err = db.Scan(segmentsKey, nil, func(_ state.Key, value []byte) bool {
		var segment Segment
		_, err := binary.Decode(value, le, &segment)
		c.closed, bad = append(c.closed, segment), errors.Join(bad, err)
		return bad == nil
	})
	return errors.Join(err, bad)
}

func (c *catalog) firstSegment() uint64 { return c.ActiveSegment - uint64(len(c.closed)) }

// load fills the store's memory from the state.
func (s *Store) load() error {
	c, err := readCatalog(s.state, s.config.Dir, s.log.Files, s.log.FirstSegment(), s.log.LastIndex())
	if err != nil {
		return err
	}
	s.applying.marks, s.closed = c.marks, c.closed
	for _, segment := range s.closed {
		s.closedSize += segment.Size
	}
	s.startSegment()
	s.applying.holdings, err = s.Holdings()
	if err := errors.Join(err, s.loadNumber(rescuedUpToKey, &s.rescuedUpTo)); err != nil {
		return err
	}

	allTopics, err := topics.All(s)
	if err != nil {
		return err
	}
	for _, t := range allTopics {
		s.putTopic(t)
	}
	allGroups, err := Groups.All(s)
	if err != nil {
		return err
	}
	for _, g := range allGroups {
		s.groups[g.Name] = g
	}
	return errors.Join(s.loadAccounts(s), s.loadQueues())
}

func (s *Store) loadNumber(key state.Key, into *int64) error {
	value, err := s.state.Get(key)
	if value != nil {
		*into = int64(le.Uint64(value))
	}
	return err
}

func (s *Store) loadQueues() error {
	queueKeySize := len(runsKey) + 8
	withQueue := func(set func(q *queue, key state.Key, value []byte)) state.Visit {
		return func(key state.Key, value []byte) bool {
			if q := s.queue(index.Queue(key.NumberAt(len(runsKey)))); q != nil {
				set(q, key, value)
				q.max = q.closedEnd
			}
			return true
		}
	}
	err := s.state.Scan(minimumsKey, nil, withQueue(func(q *queue, _ state.Key, value []byte) {
		q.min = int64(le.Uint64(value))
		q.closedEnd = q.min
	}))
	if err != nil {
		return err
	}
	return s.state.ScanLasts(runsKey, queueKeySize, withQueue(func(q *queue, key state.Key, value []byte) {
		q.closedEnd = decodeRun(key, value).end
	}))
}
