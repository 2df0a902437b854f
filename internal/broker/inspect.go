package broker

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

// The kinds of refusal that only operators get.
var (
	ErrNoGroup = errors.New("no such group")
	ErrExists  = errors.New("exists already")
)

// Topic is a topic that exists.
type Topic = store.Topic

// Topic returns a topic that exists, unlike Route.
func (b *Broker) Topic(name string) (*Topic, error) {
	if topic := b.store.Topic(name); topic != nil {
		return topic, nil
	}
	if err := naming.CheckTopic(name); err != nil {
		return nil, err
	}
	return nil, noSuchTopic(name)
}

func noSuchTopic(name string) error {
	return fmt.Errorf("%w: %s; see apogee topic list", ErrNoTopic, name)
}

// Group returns a group that exists.
func (b *Broker) Group(name string) (GroupConfig, error) {
	if config, known := b.store.Group(name); known {
		return config, nil
	}
	if err := naming.CheckAnyGroup(name); err != nil {
		return GroupConfig{}, err
	}
	return GroupConfig{}, fmt.Errorf("%w: %s; see apogee group list", ErrNoGroup, name)
}

// Who names a caller as a message's journey shows it.
func (b *Broker) Who(c *auth.Caller) string {
	return strings.TrimPrefix(b.Accounts().NameOf(c)+" from "+c.Address().String(), " from ")
}

// Now returns the broker's wall time in milliseconds.
func (b *Broker) Now() int64 { return b.clock() }
