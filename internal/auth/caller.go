package auth

import (
	"net/netip"
	"sync/atomic"
)

// Caller is who makes a request, and from where. It is always judged by the current accounts,
// so it may be kept for a connection, and shared. Nil is an unsigned caller from nowhere.
type Caller struct {
	address netip.Addr
	key     string
	secret  Secret // That it has proved to know.
	trusted string

	standing atomic.Pointer[standing]
}

// Unsigned returns the caller of a request without credentials.
func Unsigned(from netip.Addr) *Caller { return &Caller{address: from.Unmap().WithZone("")} }

// Trusted returns a caller that may do everything, such as a peer that knew the
// cluster's secret. The audit log shows it as "(name)".
func Trusted(name string, from netip.Addr) *Caller {
	c := Unsigned(from)
	c.trusted = "(" + name + ")"
	return c
}

// Address returns where the caller is.
func (c *Caller) Address() netip.Addr {
	if c == nil {
		return netip.Addr{}
	}
	return c.address
}

// AccessKey returns the key whose secret the caller has proved to know, or nothing.
func (c *Caller) AccessKey() string {
	if c == nil {
		return ""
	}
	return c.key
}

// String keeps the secret from being printed.
func (c *Caller) String() string { return c.AccessKey() + "@" + c.Address().String() }
