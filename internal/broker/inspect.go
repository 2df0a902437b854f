package broker

import (
	"errors"
	"fmt"

	"github.com/apogeemq/apogee/internal/naming"
)

// The kinds of refusal that only operators get.
var (
	ErrNoGroup = errors.New("no such group")
	ErrExists  = errors.New("exists already")
)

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
