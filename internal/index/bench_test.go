package index_test

import (
	"fmt"
	"testing"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/message"
)

// BenchmarkIndexMessage includes a message's share of writing the file.
func BenchmarkIndexMessage(b *testing.B) {
	const segmentMessages = 350_000
	messages := make([]message.Stored, 1<<10)
	for i := range messages {
		p := message.Properties(nil).With("KEYS", fmt.Sprint("order-", i)).With("UNIQ_KEY", fmt.Sprintf("7F0000011A2B18B4AAC2%012X", i)).With("WAIT", "true").With("TAGS", "paid")
		messages[i] = message.Append(nil, &message.Message{Properties: p}, &message.Stamp{Queue: int32(i / 32 % 4)})
	}
	file := b.TempDir() + "/index"
	b.ReportAllocs()
	b.ResetTimer()
	for left := b.N; left > 0; left -= segmentMessages {
		builder := index.NewBuilder()
		for i := range uint32(min(left, segmentMessages)) {
			builder.Add(1, messages[i%(1<<10)], i, i)
		}
		if err := builder.Write(env.OS{}, file, identity); err != nil {
			b.Fatal(err)
		}
	}
}
