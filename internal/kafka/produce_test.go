package kafka

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func FuzzProduceIsReadAsKmsgReadsIt(f *testing.F) {
	for version := range int16(12) {
		request := kmsg.ProduceRequest{Version: version, Acks: -1, Topics: []kmsg.ProduceRequestTopic{
			{Topic: "a", Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: 1, Records: []byte("one")}, {Partition: 2}}},
			{Topic: "b", Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: 3, Records: []byte("three")}}},
		}}
		request.Topics[0].UnknownTags.Set(300, []byte("tag"))
		f.Add(uint8(version), request.AppendTo(nil))
	}
	f.Fuzz(func(t *testing.T, version uint8, body []byte) {
		var ours producing
		theirs := kmsg.ProduceRequest{Version: int16(version % 12)}
		err := ours.decode(&header{version: theirs.Version, flexible: theirs.IsFlexible()}, body)
		if theirs.ReadFrom(body) != nil || !bytes.Equal(theirs.AppendTo(nil), body) || len(body) > maxProduced {
			return
		}
		if err != nil || ours.acks != theirs.Acks || len(ours.response.Topics) != len(theirs.Topics) {
			t.Fatalf("got %+v and %v, want %+v", ours.response, err, theirs)
		}
		batches := ours.batches
		for i, topic := range theirs.Topics {
			for j, p := range topic.Partitions {
				if got := ours.response.Topics[i]; got.Topic != topic.Topic || got.Partitions[j].Partition != p.Partition || !bytes.Equal(batches[0], p.Records) {
					t.Fatalf("got %+v with %q, want %+v", got, batches[0], topic)
				}
				batches = batches[1:]
			}
		}
	})
}
