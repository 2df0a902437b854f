//go:build java

package kafka

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// These are the steps of docs/from-kafka.md, from the shared broker to an Apogee and back.
func TestCutOverAndBack(t *testing.T) {
	old := newStage(t)
	fresh := old.via()
	fresh.serveOwn()
	old.createTopic(3)
	require.Contains(t, old.tool(topicsTool, "--describe", "--topic", old.name), "PartitionCount: 3")
	fresh.tool(topicsTool, "--create", "--topic", old.name, "--partitions", "3")

	var heard []string
	sent := 0
	send := func(to *stage) {
		records := numbered(sent, 6, "")
		for i := range records {
			records[i].Key = []byte{byte(i)}
		}
		require.NoError(t, java{}.produce(to, "", records))
		sent += len(records)
	}
	partitionOf := map[string]int32{}
	// The consumer keeps the default of auto.offset.reset, which skips what came before it.
	drain := func(from *stage) {
		consumer := from.open("Consumer", settings{"group.id": from.name}).subscribe()
		for goal := len(heard) + 6; len(heard) < goal; {
			for _, r := range consumer.nextBatch() {
				if before, known := partitionOf[string(r.Key)]; known {
					require.Equal(t, before, r.Partition, "a key has changed its partition")
				}
				heard, partitionOf[string(r.Key)] = append(heard, string(r.Value)), r.Partition
			}
		}
		consumer.close()
		require.NotRegexp(t, ` \d+ \d+ \d+ [1-9]\d* -`, from.tool(groupsTool, "--describe", "--group", from.name), "some lag is left")
	}
	for _, s := range []*stage{old, fresh} {
		s.tool(groupsTool, "--reset-offsets", "--group", s.name, "--topic", s.name, "--to-earliest", "--execute")
	}

	send(old)
	send(fresh)
	drain(old)
	send(old) // The producers go back.
	drain(fresh)
	drain(old)
	require.ElementsMatch(t, values(numbered(0, sent, "")), heard)
}
