package broker

import (
	"fmt"
	"strings"

	"github.com/apogeemq/apogee/internal/message"
)

const (
	retryPrefix      = "%RETRY%"
	deadLetterPrefix = "%DLQ%"

	maxGroupNameSize = message.MaxClassicTopicSize - len(retryPrefix)
	maxClientIDSize  = 255
)

// reservedTopics have a meaning inside RocketMQ, whose tools would misread them.
var reservedTopics = map[string]bool{
	"SCHEDULE_TOPIC_XXXX": true, "RMQ_SYS_TRANS_HALF_TOPIC": true, "RMQ_SYS_TRANS_OP_HALF_TOPIC": true,
	"TRANS_CHECK_MAX_TIME_TOPIC": true, "SELF_TEST_TOPIC": true, "OFFSET_MOVED_EVENT": true, "TBW102": true,
}

func checkTopicName(name string) error { return checkName("topic", name, message.MaxTopicSize) }

func checkGroupName(name string) error { return checkName("group", name, maxGroupNameSize) }

func checkName(kind, name string, maxSize int) error {
	if name == "" || len(name) > maxSize {
		return fmt.Errorf("%w: a %s name has 1 to %d characters, and %.40q has %d", ErrInvalid, kind, maxSize, name, len(name))
	}
	if name == "." || name == ".." {
		return fmt.Errorf("%w: %q cannot be a %s name, since addresses give it another meaning; add a letter", ErrInvalid, name, kind)
	}
	for _, c := range name {
		if legal := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.ContainsRune("%|._-", c); !legal {
			return fmt.Errorf("%w: %s name %q has the illegal character %q; use letters, digits and %%|._-", ErrInvalid, kind, name, c)
		}
	}
	return nil
}

func checkClientID(id string) error {
	if id == "" || len(id) > maxClientIDSize {
		return fmt.Errorf("%w: a client id has 1 to %d bytes, and %.40q has %d", ErrInvalid, maxClientIDSize, id, len(id))
	}
	return nil
}

// checkNewTopicName is checkTopicName for a topic that is to be made.
func checkNewTopicName(name string) error {
	if reservedTopics[name] {
		return fmt.Errorf("%w: the topic name %s is reserved; choose another", ErrForbidden, name)
	}
	return checkTopicName(name)
}

// DeadLetterTopic returns the name of the topic that has a group's dead letters.
func DeadLetterTopic(group string) string { return deadLetterPrefix + group }
