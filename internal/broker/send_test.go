package broker

import (
	"encoding/binary"
	"encoding/hex"
	"testing"

	"github.com/apogeemq/apogee/internal/message"
)

type roomyDisk struct{}

func (roomyDisk) Full() bool     { return false }
func (roomyDisk) Refresh() error { return nil }

// quietProducer is never asked anything.
type quietProducer struct{ Producer }

// sender returns what sends a message with a new id each time, as one connection would.
func sender(t *testing.T) (send func()) {
	b := newAccessBroker(t)
	b.config.Disk = roomyDisk{}
	b.store.Lead()
	m := message.Message{Body: make([]byte, 100), Properties: message.Properties(nil).With(message.PropertyUniqueID, "00000000")}
	id := m.Properties.Get(message.PropertyUniqueID)
	s, receipt, count := &Send{From: new(quietProducer), Topic: "orders", Messages: []message.Message{m}}, new(Receipt), uint32(0)
	var number [4]byte
	return func() {
		count++
		hex.Encode(id, binary.BigEndian.AppendUint32(number[:0], count))
		if _, err := b.Send(s, receipt); err != nil || receipt.Queue != 0 || receipt.FirstOffset != int64(count-1) {
			t.Fatalf("send %d got %+v, %v", count, receipt, err)
		}
	}
}

// Buffers grow now and then, which the average rounds away.
func TestSendAllocatesNothing(t *testing.T) {
	if allocations := testing.AllocsPerRun(2000, sender(t)); allocations > 0 {
		t.Errorf("it makes %v allocations", allocations)
	}
}
