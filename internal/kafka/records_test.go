package kafka_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/recordbatch"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/sim/disk"
)

const logFiles = "log/*"

// batchFrom dates its records 1000, 1001 and so on.
func batchFrom(from recordbatch.Producer, values ...string) []byte {
	var b recordbatch.Builder
	batch := b.Begin(nil, 0)
	for i, value := range values {
		batch = b.Add(batch, &recordbatch.Record{Timestamp: int64(1000 + i), Value: []byte(value)})
	}
	b.End(batch, 0, from)
	return batch
}

func produceBatch(topic string, partition int32, batch []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 11, Acks: -1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}}},
	}}
}

func produceValues(topic string, partition int32, values ...string) *kmsg.ProduceRequest {
	return produceBatch(topic, partition, batchFrom(recordbatch.NoProducer, values...))
}

func (c *conn) produced(request sent) kmsg.ProduceResponseTopicPartition {
	c.Helper()
	return receive[*kmsg.ProduceResponse](c, request).Topics[0].Partitions[0]
}

func (c *conn) tryProduce(request *kmsg.ProduceRequest) kmsg.ProduceResponseTopicPartition {
	c.Helper()
	return c.produced(c.start(request)[0])
}

// store puts values into partition 0, and returns the first one's offset.
func (c *conn) store(topic string, values ...string) int64 {
	c.Helper()
	result := c.tryProduce(produceValues(topic, 0, values...))
	equal(c, "produce", result.ErrorCode, 0)
	return result.BaseOffset
}

// fetchFrom asks for a topic's first partitions, each from its offset.
func fetchFrom(topic string, wait time.Duration, offsets ...int64) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MaxWaitMillis, request.MinBytes = 12, int32(wait.Milliseconds()), 1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic}}
	for i, offset := range offsets {
		wish := kmsg.NewFetchRequestTopicPartition()
		wish.Partition, wish.FetchOffset, wish.PartitionMaxBytes = int32(i), offset, 1<<20
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, wish)
	}
	return request
}

// fetchedValues has each partition's values or error, with bars between them.
func (c *conn) fetchedValues(request sent) string {
	c.Helper()
	var partitions []string
	for _, p := range receive[*kmsg.FetchResponse](c, request).Topics[0].Partitions {
		var values []string
		if p.ErrorCode != 0 {
			values = append(values, fmt.Sprint("error ", p.ErrorCode))
		}
		for rest := p.RecordBatches; len(rest) > 0; {
			var batch kmsg.RecordBatch
			equal(c, "batch", batch.ReadFrom(rest), nil)
			for records := batch.Records; len(records) > 0; {
				var record kmsg.Record
				equal(c, "record", record.ReadFrom(records), nil)
				size, prefix := binary.Varint(records)
				values, records = append(values, string(record.Value)), records[prefix+int(size):]
			}
			rest = rest[12+batch.Length:]
		}
		partitions = append(partitions, strings.Join(values, " "))
	}
	return strings.Join(partitions, "|")
}

func (c *conn) read(request *kmsg.FetchRequest) string {
	c.Helper()
	return c.fetchedValues(c.start(request)[0])
}

func offsetAt(topic string, time int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{Version: 7, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: time}}},
	}}
}

func (c *conn) offsetAt(topic string, time int64) kmsg.ListOffsetsResponseTopicPartition {
	c.Helper()
	return ask[*kmsg.ListOffsetsResponse](c, offsetAt(topic, time)).Topics[0].Partitions[0]
}

func TestEveryVersionOfProduceAndFetch(t *testing.T) {
	run(t, func(r *rig) {
		c, topic := r.connect(), strings.Repeat("a.", 124)+"z"
		for version := range int16(12) {
			request := produceValues(topic, 0, fmt.Sprint(version))
			if request.Version = version; version < 3 {
				equal(r, "an old format", c.tryProduce(request).ErrorCode, 35)
			} else {
				equal(r, "offset", c.tryProduce(request).BaseOffset, int64(version-3))
			}
		}
		r.Kill()
		c = r.connect()
		for version := int16(4); version <= 12; version++ {
			request := fetchFrom(topic, 0, 6, 0, 1, 0, 0)
			request.Version = version
			equal(r, "values", c.read(request), "9 10 11||error 1||error 3")
			p := ask[*kmsg.FetchResponse](c, request).Topics[0].Partitions[0]
			equal(r, "ends and replica", [3]int64{p.HighWatermark, p.LastStableOffset, int64(p.PreferredReadReplica)}, [3]int64{9, 9, -1})
		}
	})
}

func TestPartitionsOfAProduceFailOneByOne(t *testing.T) {
	run(t, func(r *rig) {
		c, good := r.connect(), batchFrom(recordbatch.NoProducer, "good")
		flipped := batchFrom(recordbatch.NoProducer, "flipped")
		flipped[len(flipped)-2] ^= 1
		request := produceValues("no good", 0, "a")
		request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{
			{Partition: 0, Records: flipped},
			{Partition: 1, Records: good},
			{Partition: 2, Records: batchFrom(recordbatch.NoProducer, strings.Repeat("x", 4<<20))},
			{Partition: 3},
			{Partition: 4, Records: good},
		}})
		var codes []int16
		for _, topic := range ask[*kmsg.ProduceResponse](c, request).Topics {
			for _, p := range topic.Partitions {
				codes = append(codes, p.ErrorCode)
			}
		}
		equal(r, "codes", fmt.Sprint(codes), "[17 2 0 10 87 3]")
		request = produceValues("orders", 0, "a")
		request.Acks = 2
		equal(r, "acks=2", c.tryProduce(request).ErrorCode, 21)
		equal(r, "stored", c.read(fetchFrom("orders", 0, 0, 0, 0, 0)), "|good||")
	})
}

func TestPipelinedProducesShareASyncAndRepliesKeepTheirOrder(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.store("orders", "first")
		release := r.Disk.BlockSyncs(logFiles)
		requests := c.start(produceValues("orders", 0, "a"), produceValues("orders", 9, "refused"), produceValues("orders", 0, "b"))
		equal(r, "before the sync", c.isSilent(), true)
		requests = append(requests, c.start(&kmsg.ApiVersionsRequest{}, fetchFrom("orders", 0, 0))...)
		equal(r, "what needs no sync", c.isSilent(), true)
		release()
		equal(r, "a", c.produced(requests[0]).BaseOffset, 1)
		equal(r, "refused", c.produced(requests[1]).ErrorCode, 3)
		equal(r, "b", c.produced(requests[2]).BaseOffset, 2)
		receive[*kmsg.ApiVersionsResponse](c, requests[3])
		equal(r, "what was committed then", c.fetchedValues(requests[4]), "first")

		synctest.Wait()
		syncs := make(chan struct{}, 100)
		defer r.Disk.Intercept(func(op disk.Op) error {
			if op.Is(disk.Sync, "log/*.log") {
				syncs <- struct{}{}
			}
			return nil
		})()
		for _, request := range c.start(produceValues("orders", 0, "c"), produceValues("orders", 1, "d"), produceValues("orders", 0, "e")) {
			equal(r, "code", c.produced(request).ErrorCode, 0)
		}
		equal(r, "syncs", len(syncs), 1)
	})
}

func TestNothingIsAnsweredBehindACommitInDoubt(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.store("orders", "first")
		r.Disk.FailNextSync("log/*.log")
		c.start(produceValues("orders", 0, "a"), &kmsg.ApiVersionsRequest{}, fetchFrom("orders", 0, 0))
		_, answered := <-c.replies
		equal(r, "answered", answered, false)
		_ = r.Server.Close() // It reports the failed sync.
		r.Start()
	})
}

func TestAProducerWithoutAcksLearnsOfAnErrorByTheClose(t *testing.T) {
	run(t, func(r *rig) {
		c, good, bad := r.connect(), produceValues("orders", 0, "a"), produceValues("orders", 9, "b")
		good.Acks, bad.Acks = 0, 0
		equal(r, "stored", c.fetchedValues(c.start(good, fetchFrom("orders", time.Minute, 0))[1]), "a")
		c.start(bad, good)
		time.Sleep(time.Second)
		equal(r, "closed", c.isClosed(), true)
		equal(r, "what followed the error", r.connect().read(fetchFrom("orders", 0, 0)), "a")
	})
}

func TestAnIdempotentProducersRetryIsStoredOnce(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		id := ask[*kmsg.InitProducerIDResponse](c, &kmsg.InitProducerIDRequest{Version: 4}).ProducerID
		equal(r, "the next id is the same", ask[*kmsg.InitProducerIDResponse](c, &kmsg.InitProducerIDRequest{}).ProducerID == id, false)
		try := func(epoch int16, sequence int32) string {
			result := c.tryProduce(produceBatch("orders", 0, batchFrom(recordbatch.Producer{ID: id, Epoch: epoch, Sequence: sequence}, "a", "b")))
			return fmt.Sprint(result.BaseOffset, result.ErrorCode)
		}
		equal(r, "first", try(1, 0), "0 0")
		r.Kill()
		c = r.connect()
		equal(r, "again", try(1, 0), "0 0")
		equal(r, "a gap", try(1, 3), "-1 45")
		equal(r, "an old epoch", try(0, 2), "-1 47")
		equal(r, "next", try(1, 2), "2 0")
	})
}

func TestAFetchWaitsForRecordsAndHoldsBackLaterReplies(t *testing.T) {
	run(t, func(r *rig) {
		c, began := r.connect(), time.Now()
		equal(r, "nothing", c.read(fetchFrom("orders", 11*time.Minute, 0, 0)), "|")
		equal(r, "waited", time.Since(began), 11*time.Minute)

		other := r.connect()
		requests := c.start(fetchFrom("orders", time.Minute, 0, 0), &kmsg.ApiVersionsRequest{})
		equal(r, "silent", c.isSilent(), true)
		other.tryProduce(produceValues("orders", 1, "a"))
		equal(r, "woken", c.fetchedValues(requests[0]), "|a")
		receive[*kmsg.ApiVersionsResponse](c, requests[1])

		request := fetchFrom("orders", time.Minute, 0)
		request.MinBytes = 200
		waiting := c.start(request)[0]
		other.store("orders", "b")
		time.Sleep(time.Second)
		equal(r, "too little", c.isSilent(), true)
		other.store("orders", strings.Repeat("c", 100))
		equal(r, "enough", len(c.fetchedValues(waiting)), 102)
		equal(r, "in time", time.Since(began) < 12*time.Minute, true)

		waiting = c.start(fetchFrom("orders", time.Minute, 2))[0]
		equal(r, "silent", c.isSilent(), true)
		r.Stop()
		equal(r, "at a stop", strings.ReplaceAll(c.fetchedValues(waiting), "error 6", ""), "")
		r.Start()
	})
}

func TestAFetchKeepsToItsLimitsButAlwaysGetsOn(t *testing.T) {
	run(t, func(r *rig) {
		c, large := r.connect(), strings.Repeat("x", 3<<20)
		for _, partition := range []int32{1, 1, 2} {
			c.tryProduce(produceValues("orders", partition, large))
		}
		request := fetchFrom("orders", time.Minute, 0, 0, 0)
		request.MinBytes, request.MaxBytes = math.MaxInt32, 1
		began := time.Now()
		equal(r, "the first batch", c.read(request) == "|"+large+"|", true)
		request.MaxBytes = math.MaxInt32
		for i := range 3 {
			request.Topics[0].Partitions[i].PartitionMaxBytes = math.MaxInt32
		}
		equal(r, "the broker's limit", c.read(request) == "|"+large+"|", true)
		equal(r, "waited", time.Since(began), 0)

		for range 3 {
			c.store("small", strings.Repeat("x", 400<<10))
		}
		request = fetchFrom("small", 0, 0)
		request.Topics[0].Partitions[0].PartitionMaxBytes = math.MaxInt32
		time.Sleep(time.Second)
		equal(r, "batches for a distant client", len(strings.Fields(c.read(request))), 3)
		equal(r, "for a quick one", len(strings.Fields(c.read(request))), 2)
	})
}

func TestOffsets(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		equal(r, "no topic", c.offsetAt("orders", -1).ErrorCode, 3)
		equal(r, "no topic", c.read(fetchFrom("orders", time.Minute, 0)), "error 3")
		equal(r, "not made by a record", c.tryProduce(produceValues("orders", 0, "a")).ErrorCode, 3)
		c.createTopic(newTopic("orders", 1))
		c.store("orders", "a", "b", "c")
		for time, want := range map[int64]string{-1: "3 -1", -2: "0 -1", -3: "2 1002", 0: "0 1000", 1001: "1 1001", 1003: "-1 -1"} {
			found := c.offsetAt("orders", time)
			equal(r, fmt.Sprint("at ", time), fmt.Sprint(found.Offset, found.Timestamp), want)
		}
		end := ask[*kmsg.OffsetForLeaderEpochResponse](c, endOfEpoch("orders")).Topics[0].Partitions[0]
		equal(r, "the end of an epoch", fmt.Sprint(end.LeaderEpoch, end.EndOffset), "7 3")
		for before, want := range map[int64]int16{0: 0, 2: 44, -1: 44, 4: 1} {
			equal(r, "deleting", ask[*kmsg.DeleteRecordsResponse](c, deleteBefore("orders", before)).Topics[0].Partitions[0].ErrorCode, want)
		}
	}, func(c *server.Config) { c.AutoCreate = false })
}

func endOfEpoch(topic string) *kmsg.OffsetForLeaderEpochRequest {
	return &kmsg.OffsetForLeaderEpochRequest{Version: 4, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
		{Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{LeaderEpoch: 7}}},
	}}
}

func deleteBefore(topic string, offset int64) *kmsg.DeleteRecordsRequest {
	return &kmsg.DeleteRecordsRequest{Version: 2, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}},
	}}
}

func TestTransactionsAreRefusedAtOnce(t *testing.T) {
	run(t, func(r *rig) {
		c, find := r.connect(), &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorType: 1, CoordinatorKeys: []string{"t"}}
		found := ask[*kmsg.FindCoordinatorResponse](c, find).Coordinators[0]
		refuses(r, found.ErrorCode, found.ErrorMessage, 53, "transactions are not supported")
		ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{Version: 4, ClientSoftwareName: "apache-kafka-java"})
		found = ask[*kmsg.FindCoordinatorResponse](c, find).Coordinators[0]
		refuses(r, found.ErrorCode, found.ErrorMessage, 42, "transactions are not supported")
		equal(r, "an id", ask[*kmsg.InitProducerIDResponse](c, &kmsg.InitProducerIDRequest{TransactionalID: new("t")}).ErrorCode, 53)
		request := produceValues("orders", 0, "a")
		request.TransactionID = new("t")
		result := c.tryProduce(request)
		refuses(r, result.ErrorCode, result.ErrorMessage, 48, "transactions are not supported")
	})
}

func refuses(t testing.TB, code int16, text *string, want int16, cause string) {
	t.Helper()
	if equal(t, cause, code, want); text == nil || !strings.Contains(*text, cause) {
		t.Fatalf("the text of error %d does not say %q", code, cause)
	}
}
