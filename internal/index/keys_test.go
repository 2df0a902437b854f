package index_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/sim/disk"
)

func TestKeysAreFoundAmongManyBucketsAndInAnOverfullOne(t *testing.T) {
	const count, path = 3000, "/index"
	builder, newestFirst := index.NewBuilder(), make([]uint32, count)
	for i := range uint32(count) {
		m := message.Message{Properties: message.Properties(nil).With(message.PropertyKeys, "common "+strconv.Itoa(int(i)))}
		builder.Add(1, message.Append(nil, &m, &message.Stamp{QueueOffset: int64(i)}), i, i)
		newestFirst[count-1-i] = i
	}
	fsys, id := disk.New(), index.Identity{}
	if err := builder.Write(fsys, path, id); err != nil {
		t.Fatal(err)
	}
	for i := 0; i < 2*count; i += 7 {
		if has, err := index.HasKey(fsys, path, id, message.Hash([]byte(strconv.Itoa(i)))); has != (i < count) || err != nil {
			t.Fatalf("key %d: %t, %v", i, has, err)
		}
	}

	file, err := index.Open(fsys, path, id)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var found []uint32
	err = file.WithKey(message.Hash([]byte("common")), func(_, offset uint32) bool {
		found = append(found, offset)
		return true
	})
	if !slices.Equal(found, newestFirst) || err != nil {
		t.Fatalf("%d of %d messages are found in order: %v", len(found), count, err)
	}
}
