package kafka_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/recordbatch"
)

func TestANewProducersSecondBatchDoesNotOvertakeItsRefusedFirst(t *testing.T) {
	run(t, func(r *rig) {
		shop := account("shop")
		shop.Rate.Messages = 2
		r.GiveAccounts(shop)
		c := r.signIn("shop")
		c.tryProduce(produceValues("shop%orders", 1, make([]string, 8)...)) // It holds the next up for 3 s.
		send := func() string {
			var requests []kmsg.Request
			for i, value := range []string{"a", "b"} {
				requests = append(requests, produceBatch("shop%orders", 0, batchFrom(recordbatch.Producer{ID: 7, Sequence: int32(i)}, value)))
			}
			both := c.start(requests...)
			return fmt.Sprint(c.produced(both[0]).ErrorCode, c.produced(both[1]).ErrorCode)
		}
		equal(r, "over the rate", send(), "7 45")
		time.Sleep(time.Minute)
		equal(r, "the retries", send(), "0 0")
		equal(r, "stored", c.read(fetchFrom("shop%orders", 0, 0)), "a b")
	})
}
