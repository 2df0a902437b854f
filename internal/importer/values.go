package importer

import (
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/naming"
)

func isHostPort(address string) bool {
	host, port, _ := net.SplitHostPort(address)
	_, err := asPort(port)
	return host != "" && err == nil
}

func asTopicPart(text string) (any, error) {
	if !naming.IsClusterName(text) {
		return nil, errors.New("it becomes part of a topic's name, so it has up to 100 letters, digits, _ and -")
	}
	return text, nil
}

func asName(text string) (any, error) {
	if !naming.IsLabel(text) {
		return nil, errors.New("a name has up to 100 letters, digits and _-.@")
	}
	return text, nil
}

func asPort(text string) (any, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return nil, errors.New("it must be a port, up to 65535")
	}
	return port, nil
}

func asHours(text string) (any, error) {
	const century = 100 * 366 * 24
	hours, err := strconv.ParseUint(text, 10, 31)
	if err != nil || hours == 0 {
		return nil, errors.New("it must be a whole number of hours, from 1")
	}
	return fmt.Sprintf("%dh", min(hours, century)), nil
}

func asDelayLevels(text string) (any, error) {
	var levels broker.DelayLevels
	err := levels.UnmarshalText([]byte(text))
	return levels.String(), err
}
