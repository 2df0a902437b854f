package group

import (
	"net/netip"
	"strings"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
)

// DefaultMaxRetries is RocketMQ's, which clients state when their user has set no limit.
const DefaultMaxRetries = 16

const (
	// PropertyRetryTopic names the topic that a message in a retry topic came from.
	PropertyRetryTopic = "RETRY_TOPIC"
	// PropertyDiverted marks one that is there for a member whose filter selects it.
	PropertyDiverted = "DIVERTED"
)

// IsRetryTopic reports whether a topic holds a group's retries.
func IsRetryTopic(group, topic string) bool {
	name, found := strings.CutPrefix(topic, naming.RetryPrefix)
	return found && name == group
}

// FailedCopy returns the next attempt at a message.
func FailedCopy(failed message.Stored) message.Message {
	m := failed.Copy()
	m.Properties = m.Properties.WithDefault(PropertyRetryTopic, string(failed.Topic()))
	m.Reconsumes = min(max(m.Reconsumes, 0), 1<<31-2) + 1
	return m
}

// LinkToOriginal has a copy name the id of its first life, as a consumer that knows the broker by host saw it.
func LinkToOriginal(copied *message.Message, host netip.AddrPort, position int64) {
	copied.Properties = copied.Properties.WithDefault("ORIGIN_MESSAGE_ID", string(message.AppendID(nil, host, position)))
}
