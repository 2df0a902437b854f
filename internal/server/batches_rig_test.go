package server_test

import (
	"errors"
	"net/netip"
	"strings"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/recordbatch"
	"github.com/apogeemq/apogee/internal/recordbatch/batchtest"
)

var batchSender = netip.MustParseAddrPort("127.0.0.7:7")

// recordsOf makes a record of each word, which is also its key.
func recordsOf(words string) (records []recordbatch.Record) {
	for word := range strings.FieldsSeq(words) {
		records = append(records, recordbatch.Record{Timestamp: 1, Key: []byte(word), Value: []byte(word)})
	}
	return records
}

func (r *rig) tryBatch(batch []byte) (int64, error) {
	offset, commit, err := r.popBroker().Produce(&broker.Produce{Host: batchSender, Client: "shop-1", Topic: topic, Batch: batch})
	return offset, errors.Join(err, commit.Wait())
}

// storeBatch returns the offset of a batch in queue 0.
func (r *rig) storeBatch(batch []byte) int64 {
	r.Helper()
	offset, err := r.tryBatch(batch)
	equal(r, "error", err, nil)
	return offset
}

func (r *rig) storeRecords(records ...recordbatch.Record) {
	r.Helper()
	r.storeBatch(batchtest.Packings[2].Build(recordbatch.NoProducer, records...))
}

// fetchRecords makes one fetch.
func (r *rig) fetchRecords(f *broker.Fetch) []recordbatch.Record {
	r.Helper()
	data, err := r.popBroker().Fetch(f, nil)
	equal(r, "error", err, nil)
	records, err := batchtest.Read(recordbatch.NewDecoder(), data, f.Offset)
	equal(r, "reading the batches", err, nil)
	equal(r, "the next offset", f.Next, f.Offset+int64(len(records)))
	return records
}

// fetchValues joins the values in queue 0, from an offset on, with spaces.
func (r *rig) fetchValues(from int64) string {
	r.Helper()
	var values []string
	for _, record := range r.fetchRecords(&broker.Fetch{Topic: topic, Offset: from, MaxBytes: 1 << 20}) {
		values = append(values, string(record.Value))
	}
	return strings.Join(values, " ")
}

// closeSegment makes sure, with smallSegments, that what is stored is in a closed one.
func (r *rig) closeSegment() {
	r.Helper()
	c := r.connect()
	for range 2 {
		c.do(send(strings.Repeat("x", 5<<10)).with("b", "filler"))
	}
}
