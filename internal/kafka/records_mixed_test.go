package kafka_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/recordbatch"
)

func TestBatchesRefusedInAResizeAreSentAgainInTheirOrder(t *testing.T) {
	run(t, func(r *rig) {
		step := broker.Step{PauseFor: time.Second}
		step.TopicConfig = broker.TopicConfig{Name: "orders", ReadQueues: 1, WriteQueues: 1, Readable: true, Writable: true, Ordered: true}
		step.Order.Paused = true
		r.Must(r.post(admin.Path("reshape", "steps"), admin.Steps{Steps: []broker.Step{step}}))
		c := r.connect()
		try := func(id int64, sequence int32, value string) int16 {
			return c.tryProduce(produceBatch("orders", 0, batchFrom(recordbatch.Producer{ID: id, Sequence: sequence}, value))).ErrorCode
		}
		equal(r, "in the pause", fmt.Sprint(try(1, 0, "a"), try(1, 1, "b"), try(2, 0, "given up")), "19 19 19")
		time.Sleep(2 * time.Second)
		equal(r, "behind them in flight", try(1, 2, "c"), 45)
		equal(r, "again", fmt.Sprint(try(1, 0, "a"), try(1, 1, "b"), try(1, 2, "c")), "0 0 0")
		time.Sleep(time.Minute)
		equal(r, "a producer that is long past its refusal", try(2, 7, "d"), 0)
		equal(r, "stored", c.read(fetchFrom("orders", 0, 0)), "a b c d")
	})
}

func TestAFetchStopsInflatingMessagesThatDoNotFit(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.createTopic(newTopic("orders", 1))
		classic, err := client.New(r.Server.Addresses().NameServer.String(), client.WithDialer(r.Dial), client.WithCompression(client.LZ4, 1))
		r.Must(err)
		defer classic.Close()
		_, err = classic.Send(r.Context(), client.Message{Topic: "orders", Body: make([]byte, 4<<20)})
		r.Must(err)
		c.store("orders", "small")
		read := func(offsets ...int64) string {
			request := fetchFrom("orders", 0, offsets...)
			for i := range offsets {
				request.Topics[0].Partitions[i].Partition = 0
			}
			return strings.TrimSpace(strings.ReplaceAll(c.read(request), "|", " "))
		}
		equal(r, "behind one", read(1, 0, 1), "small  small")
		equal(r, "behind many", read(1, 0, 0, 0, 0, 1), "small")
	})
}
