// Package naming has the rules for the names of topics, groups and clients.
package naming

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/refusal"
)

const (
	// A group's name after one of these makes the name of one of its own topics.
	RetryPrefix      = "%RETRY%"
	DeadLetterPrefix = "%DLQ%"

	MaxGroupSize    = message.MaxClassicTopicSize - len(RetryPrefix)
	MaxAnyGroupSize = 255
	MaxClientIDSize = 255
)

// reservedTopics have a meaning inside RocketMQ, whose tools would misread them.
var reservedTopics = map[string]bool{
	"SCHEDULE_TOPIC_XXXX": true, "RMQ_SYS_TRANS_HALF_TOPIC": true, "RMQ_SYS_TRANS_OP_HALF_TOPIC": true,
	"TRANS_CHECK_MAX_TIME_TOPIC": true, "SELF_TEST_TOPIC": true, "OFFSET_MOVED_EVENT": true, "TBW102": true,
}

// CheckTopic says why no topic can have a name.
func CheckTopic(name string) error { return Check("topic", name, message.MaxTopicSize) }

// CheckGroup says why RocketMQ's clients cannot have a group of some name. It becomes part of topics' names.
func CheckGroup(name string) error { return Check("group", name, MaxGroupSize) }

// CheckAnyGroup says why no group can have a name. For Kafka's clients it is free text.
func CheckAnyGroup(name string) error {
	switch {
	case name == "" || len(name) > MaxAnyGroupSize:
		return fmt.Errorf("%w: a group name has 1 to %d bytes, and %.40q has %d", refusal.ErrInvalid, MaxAnyGroupSize, name, len(name))
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(c rune) bool { return !unicode.IsPrint(c) }):
		return fmt.Errorf("%w: group name %+q has an illegal character; use printable ones", refusal.ErrInvalid, name)
	case name == "." || name == ".." || name == "/" || name[0] == '(':
		return fmt.Errorf("%w: %q cannot be a group name, since addresses or metrics give it another meaning; begin with a letter", refusal.ErrInvalid, name)
	}
	return nil
}

// Check says what is wrong with a name of some kind.
func Check(kind, name string, maxSize int) error {
	if name == "" || len(name) > maxSize {
		return fmt.Errorf("%w: a %s name has 1 to %d characters, and %.40q has %d", refusal.ErrInvalid, kind, maxSize, name, len(name))
	}
	if name == "." || name == ".." {
		return fmt.Errorf("%w: %q cannot be a %s name, since addresses give it another meaning; add a letter", refusal.ErrInvalid, name, kind)
	}
	for _, c := range name {
		if legal := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.ContainsRune("%|._-", c); !legal {
			return fmt.Errorf("%w: %s name %q has the illegal character %q; use letters, digits and %%|._-", refusal.ErrInvalid, kind, name, c)
		}
	}
	return nil
}

// CheckClientID says why no client can have an id.
func CheckClientID(id string) error {
	if id == "" || len(id) > MaxClientIDSize {
		return fmt.Errorf("%w: a client id has 1 to %d bytes, and %.40q has %d", refusal.ErrInvalid, MaxClientIDSize, id, len(id))
	}
	return nil
}

// CheckNewTopic is CheckTopic for a topic that is to be made.
func CheckNewTopic(name string) error {
	if reservedTopics[name] {
		return fmt.Errorf("%w: the topic name %s is reserved; choose another", refusal.ErrForbidden, name)
	}
	return CheckTopic(name)
}

// DeadLetterTopic returns the name of the topic that has a group's dead letters.
func DeadLetterTopic(group string) string { return DeadLetterPrefix + group }

// RetryTopic returns the name of the topic through which a group's failed messages return.
func RetryTopic(group string) string { return RetryPrefix + group }

// IsDeadLetterTopic reports whether a topic holds a group's dead letters.
func IsDeadLetterTopic(name string) bool { return strings.HasPrefix(name, DeadLetterPrefix) }

// IsGroupTopic reports whether a topic holds a group's retries or dead letters.
func IsGroupTopic(name string) bool {
	return strings.HasPrefix(name, RetryPrefix) || IsDeadLetterTopic(name)
}

// GroupOf returns the group whose retries or dead letters a topic holds, or nothing.
func GroupOf(topic string) (group string, dead bool) {
	if group, isRetry := strings.CutPrefix(topic, RetryPrefix); isRetry {
		return group, false
	}
	if group, dead := strings.CutPrefix(topic, DeadLetterPrefix); dead {
		return group, true
	}
	return "", false
}

// The topics that stock clients write their traces to. A region's name completes the second.
const (
	TraceTopic          = "RMQ_SYS_TRACE_TOPIC"
	RegionalTracePrefix = "rmq_sys_TRACE_DATA_"
)

// IsSharedTraceTopic reports whether clients write their traces to a topic whatever their namespace.
func IsSharedTraceTopic(name string) bool {
	return name == TraceTopic || strings.HasPrefix(name, RegionalTracePrefix) && !strings.Contains(name, "%")
}
