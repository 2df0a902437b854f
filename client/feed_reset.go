package client

import (
	"encoding/json"
	"regexp"
	"strconv"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/wire"
)

// reset moves a cursor at the broker's word. It needs f.mu.
func (f *feed) reset(c *cursor, offset int64, commit bool) {
	f.log.Info("the broker moved an offset", "queue", c.queue, "from", c.position(), "to", offset)
	c.seek(offset)
	if c.marked, c.committed = noOffset, noOffset; commit {
		c.marked = offset
		nap.Wake(f.commitNow)
	}
	f.offered.Broadcast() // A reader may now be at its end.
}

// tableEntry matches an entry of a map whose keys are objects, which is not JSON.
var tableEntry = regexp.MustCompile(`(\{[^{}]*\}):(\d+)`)

func parseOffsetTable(body []byte) map[wireQueue]int64 {
	table := map[wireQueue]int64{}
	for _, entry := range tableEntry.FindAllSubmatch(body, -1) {
		var q wireQueue
		if offset, err := strconv.ParseInt(string(entry[2]), 10, 64); err == nil && json.Unmarshal(entry[1], &q) == nil {
			table[q] = offset
		}
	}
	return table
}

// resetAsTold obeys a broker's order to move the group's offsets.
func (f *feed) resetAsTold(order *wire.Frame) {
	table := parseOffsetTable(order.Body)
	f.mu.Lock()
	defer f.mu.Unlock()
	for q, c := range f.cursors {
		if offset, named := table[f.wireQueue(q)]; named {
			f.reset(c, offset, true)
		}
	}
}
