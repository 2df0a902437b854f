package bench

import (
	"bytes"
	"testing"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

func testTemplate(batchSize int) *template {
	topic := &Topic{name: "orders", group: "shop"}
	return topic.newTemplate(broker{name: "broker-a", queues: 16}, newContent(64, batchSize))
}

func TestPatchedSendsAreValidAndDistinct(t *testing.T) {
	const bornTime = 1_800_000_000_000
	for _, batchSize := range []int{1, 32} {
		template, seen := testTemplate(batchSize), map[string]bool{}
		for number := range 100 {
			template.patch(nil, template.frame, int64(number), number%7, bornTime)
			var frame wire.Frame
			if err := frame.Decode(bytes.Clone(template.frame)); err != nil {
				t.Fatal(err)
			}
			args := frame.Args()
			if int(frame.Opaque) != firstOpaque+number%7 || int(args.Int32("e")) != number%16 || args.Int64("g") != bornTime {
				t.Fatalf("request %d is %q", number, template.frame)
			}
			for _, m := range messagesOf(t, &frame, batchSize) {
				labels := m.Properties.Labels()
				if len(m.Body) != 64 || string(labels.Tag) != tag || len(labels.UniqueID) != 32 {
					t.Fatalf("a message of request %d is %+v", number, m)
				}
				for _, unique := range [][]byte{m.Body, labels.Keys, labels.UniqueID} {
					if seen[string(unique)] {
						t.Fatalf("request %d repeats %q", number, unique)
					}
					seen[string(unique)] = true
				}
			}
		}
	}
}

func messagesOf(t *testing.T, send *wire.Frame, want int) []message.Message {
	t.Helper()
	m := message.Message{Body: send.Body, Properties: send.Field("i")}
	if want == 1 {
		return []message.Message{m}
	}
	messages, err := message.SplitBatch(nil, &m)
	if err != nil || len(messages) != want {
		t.Fatalf("the batch has %d messages and error %v, want %d", len(messages), err, want)
	}
	return messages
}

func TestPatchingAllocatesNothing(t *testing.T) {
	template := testTemplate(32)
	if allocations := testing.AllocsPerRun(10, func() { template.patch(nil, template.frame, 1, 1, 1) }); allocations != 0 {
		t.Fatalf("got %v allocations", allocations)
	}
}
