package dedup

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/client"
)

// Identity says which messages of a topic are the same: those for which it returns the
// same text. Where it returns none, [ByID] decides.
type Identity func(*client.Delivery) string

// ByID finds the same send again, whether the producer or the broker repeated it. The
// body counts too, since a Java producer that fills one Message object anew keeps its id.
func ByID(m *client.Delivery) string { return m.ID + ByBody(m) }

// ByBody takes messages with equal bodies for the same, even if they were sent on purpose.
func ByBody(m *client.Delivery) string {
	sum := sha256.Sum256(m.Body)
	return string(sum[:])
}

// ByKeys takes messages with the same set of keys for the same. It is wrong for a topic
// where the events of one order all have the order's number as their key.
func ByKeys(m *client.Delivery) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(m.Keys))), " ")
}

// ByProperty takes the business key from a property.
func ByProperty(name string) Identity {
	return func(m *client.Delivery) string { return m.Property(name) }
}

// Key stands for a message in a store: a SHA-256 of scope, topic and identity.
type Key [sha256.Size]byte

// keyVersion changes with the way in which keys are made.
const keyVersion = 1

// Key returns the key of a message.
func (g *Guard) Key(m *client.Delivery) Key {
	identity, id := g.config.By(m), ""
	if identity == "" {
		id = ByID(m)
	}
	text := append(make([]byte, 0, 256), keyVersion)
	for _, part := range []string{g.config.Scope, m.Topic, identity, id} {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	return sha256.Sum256(text)
}
