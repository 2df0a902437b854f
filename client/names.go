package client

import (
	"strings"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
)

func checkName(what, name string) error {
	legal := name != "" && len(name) <= message.MaxTopicSize
	for i := 0; legal && i < len(name); i++ {
		c := name[i]
		legal = c|0x20-'a' < 26 || c-'0' < 10 || c == '_' || c == '-' || c == '.' || c == '%' || c == '|'
	}
	if !legal {
		return invalid("%s %.140q: use 1 to %d letters, digits and ._-%%|", what, name, message.MaxTopicSize)
	}
	return nil
}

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
