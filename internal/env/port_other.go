//go:build !linux

package env

import "net"

// HoldPort returns nil: here a socket that held the port would keep our own next listener out.
func HoldPort(net.Listener) (release func()) { return nil }

// IsPortHeld returns false, since HoldPort holds none.
func IsPortHeld(net.Listener, uint16) bool { return false }
