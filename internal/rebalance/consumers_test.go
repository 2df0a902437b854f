package rebalance_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/rebalance"
)

var (
	someSubscription = (&kmsg.ConsumerMemberMetadata{Version: 3, Topics: []string{"b", "a", "b"}, UserData: []byte("x"), Rack: new("r")}).AppendTo(nil)
	someAssignment   = (&kmsg.ConsumerMemberAssignment{Version: 3, Topics: []kmsg.ConsumerMemberAssignmentTopic{
		{Topic: "a", Partitions: []int32{7, 0, 7}}, {Topic: "b"}, {Topic: "c", Partitions: []int32{70_000}},
	}}).AppendTo(nil)
)

func TestConsumersTopicsAndPartitionsAreRead(t *testing.T) {
	got := fmt.Sprint(rebalance.Subscription(someSubscription), maps.Collect(rebalance.Partitions(someAssignment)))
	if want := "[a b] map[a:[0 7] c:[70000]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzConsumerBytes(f *testing.F) {
	f.Add(someSubscription)
	f.Add(someAssignment)
	f.Add([]byte{0, 0, 0xFF, 0xFF, 0xFF, 0xFF})
	f.Fuzz(func(t *testing.T, data []byte) {
		subscribed, assigned := 0, 0
		for _, topic := range rebalance.Subscription(data) {
			subscribed += 2 + len(topic)
		}
		for topic, partitions := range rebalance.Partitions(data) {
			assigned += 6 + len(topic) + 4*len(partitions)
		}
		if max(subscribed, assigned) > len(data) {
			t.Fatalf("%d and %d bytes were read from %d", subscribed, assigned, len(data))
		}
	})
}
