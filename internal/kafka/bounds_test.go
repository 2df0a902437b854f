package kafka_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestARequestMayNameOnlySoManyTopics(t *testing.T) {
	const count = 1<<15 + 1
	run(t, func(r *rig) {
		for _, request := range []kmsg.Request{
			&kmsg.MetadataRequest{Version: 9, Topics: make([]kmsg.MetadataRequestTopic, count)},
			&kmsg.CreateTopicsRequest{Version: 5, Topics: make([]kmsg.CreateTopicsRequestTopic, count)},
			&kmsg.DeleteTopicsRequest{Version: 4, TopicNames: make([]string, count)},
			&kmsg.CreatePartitionsRequest{Version: 2, Topics: make([]kmsg.CreatePartitionsRequestTopic, count)},
			&kmsg.DescribeConfigsRequest{Version: 4, Resources: make([]kmsg.DescribeConfigsRequestResource, count)},
			&kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: make([]kmsg.IncrementalAlterConfigsRequestResource, count)},
		} {
			c := r.connect()
			c.start(request)
			_, answered := <-c.replies
			equal(r, kmsg.NameForKey(request.Key()), answered, false)
		}
	})
}

// The rights are the first thing for which a name is looked up.
func TestAHugeNameIsNotLookedUp(t *testing.T) {
	run(t, func(r *rig) {
		r.GiveAccounts(account("shop"))
		c, name := r.signIn("shop"), strings.Repeat("x", 30<<10)
		equal(r, "produce", c.tryProduce(produceValues(name, 0, "a")).ErrorCode, 17)
		equal(r, "fetch", c.read(fetchFrom(name, 0, 0)), "error 3")
		equal(r, "offsets", c.offsetAt(name, -1).ErrorCode, 3)
	})
}

func TestWaitingFetchesAreBoundedByTheirSize(t *testing.T) {
	run(t, func(r *rig) {
		request := fetchFrom("orders", time.Minute, 0)
		request.UnknownTags.Set(99, make([]byte, 1_000_000))
		for waiting := 0; ; waiting++ {
			c := r.connect()
			if c.start(request); !c.isSilent() {
				equal(r, "some wait", waiting > 0, true)
				return
			}
			equal(r, "at most 40 MiB wait", waiting < 42, true)
		}
	})
}
