package client

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/sim/history"
)

const userProperty = "note"

var tags = []string{"red", "green", "blue"}

func uniqueID(id int64) string { return fmt.Sprintf("%032X", id) }

func key(id int64) string { return fmt.Sprint("key-", id) }

// compose makes a message of which every part depends on id, and no two are alike.
func compose(id int64, bodySize int) message.Message {
	body := make([]byte, bodySize)
	var seed [32]byte
	copy(seed[:], uniqueID(id))
	_, _ = rand.NewChaCha8(seed).Read(body) // It never fails.
	return message.Message{
		Body: body,
		Flag: int32(id),
		Properties: message.Properties(nil).
			With(message.PropertyUniqueID, uniqueID(id)).
			With(message.PropertyTag, tags[id%int64(len(tags))]).
			With(message.PropertyKeys, key(id)+" any").
			With(userProperty, strconv.FormatInt(-id, 10)),
	}
}

func payloadOf(m *message.Message) history.Payload {
	labels, digest := m.Properties.Labels(), crc32.NewIEEE()
	fmt.Fprintf(digest, "%d %q %q ", m.Flag, labels.Keys, m.Properties.Get(userProperty))
	digest.Write(m.Body)
	id, _ := strconv.ParseInt(string(labels.UniqueID), 16, 64) // The checker knows no message 0.
	return history.Payload{ID: id, Tag: string(labels.Tag), Digest: digest.Sum32()}
}

// parseMessages fills in the reply's messages and copies.
func parseMessages(body []byte, reply *history.Reply) (err error) {
	for len(body) > 0 {
		var stored message.Stored
		if stored, body, err = message.Cut(body); err != nil {
			return err
		}
		content := stored.Message()
		m := history.Message{
			Payload: payloadOf(&content),
			Topic:   string(stored.Topic()), Queue: stored.Queue(), Offset: stored.QueueOffset(), Position: stored.Position(),
		}
		reply.Messages = append(reply.Messages, m)
		reply.Copies = append(reply.Copies, history.Copy{
			Message: m, BodySize: len(content.Body), Retries: int64(content.Reconsumes), Stored: time.UnixMilli(stored.StoreTime()),
		})
	}
	return nil
}
