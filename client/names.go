package client

import (
	"strings"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
)

// checkName applies the brokers' rule.
func checkName(what, name string) error {
	if err := naming.Check(what, name, message.MaxTopicSize); err != nil {
		return invalidName{err}
	}
	return nil
}

type invalidName struct{ error }

func (invalidName) Unwrap() error { return ErrInvalid }

// qualify returns a topic's or group's name on the wire.
func (c *Client) qualify(name string) string {
	if c.namespace == "" {
		return name
	}
	prefix, rest := cutGroupPrefix(name)
	return prefix + c.namespace + "%" + rest
}

// unqualify returns the name that the application knows.
func (c *Client) unqualify(name string) string {
	if c.namespace == "" {
		return name
	}
	prefix, rest := cutGroupPrefix(name)
	return prefix + strings.TrimPrefix(rest, c.namespace+"%")
}

func cutGroupPrefix(name string) (prefix, rest string) {
	for _, prefix := range [...]string{naming.RetryPrefix, naming.DeadLetterPrefix} {
		if rest, found := strings.CutPrefix(name, prefix); found {
			return prefix, rest
		}
	}
	return "", name
}

func (c *Client) wireTopic(topic string) (string, error) {
	if topic != "" {
		topic = c.qualify(topic)
	}
	return topic, checkName("topic", topic)
}
