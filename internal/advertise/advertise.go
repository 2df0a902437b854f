// Package advertise works out the address by which a client can reach the broker.
//
// By default that is the address that the client has just reached, which is right
// on any machine with any number of interfaces. Only port mapping hides it, and
// then the operator gives rules.
package advertise

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// Rule is the address for the clients in a source range.
type Rule struct {
	// From is the zero Prefix for all clients.
	From netip.Prefix
	Host string
	// Port is 0 for the broker's own.
	Port uint16

	ip netip.Addr
}

var hostName = regexp.MustCompile(`^[A-Za-z0-9_]([A-Za-z0-9_.-]{0,252})$`)

// UnmarshalText reads [RANGE=]HOST[:PORT].
func (r *Rule) UnmarshalText(text []byte) error {
	*r = Rule{Host: strings.TrimSpace(string(text))}
	if from, host, found := strings.Cut(r.Host, "="); found {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(from))
		if err != nil {
			return fmt.Errorf("%q is not a source range such as 10.0.0.0/8", from)
		}
		r.From, r.Host = prefix, strings.TrimSpace(host)
	}
	if host, port, err := net.SplitHostPort(r.Host); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return fmt.Errorf("%q is not a port from 1 to 65535", port)
		}
		r.Host, r.Port = host, uint16(number)
	}
	ip, err := netip.ParseAddr(strings.Trim(r.Host, "[]"))
	if err == nil {
		r.ip = ip.Unmap().WithZone("")
		r.Host = r.ip.String()
	}
	if err != nil && !hostName.MatchString(r.Host) || r.ip.IsUnspecified() {
		return fmt.Errorf("%q is not an address that a client can dial; write [RANGE=]HOST[:PORT]", text)
	}
	return nil
}

// String returns the text that UnmarshalText reads.
func (r Rule) String() string {
	text := r.Host
	if r.Port != 0 {
		text = r.route(0)
	}
	if r.From.IsValid() {
		text = r.From.String() + "=" + text
	}
	return text
}

func (r Rule) covers(client netip.Addr) bool {
	return !r.From.IsValid() || r.From.Contains(client.WithZone(""))
}

func (r Rule) route(ownPort uint16) string {
	return net.JoinHostPort(r.Host, strconv.Itoa(int(cmp.Or(r.Port, ownPort))))
}

// Parse reads rules that were written with String.
func Parse(texts []string) ([]Rule, error) {
	rules := make([]Rule, len(texts))
	for i, text := range texts {
		if err := rules[i].UnmarshalText([]byte(text)); err != nil {
			return nil, err
		}
	}
	return rules, nil
}

// Route returns the host and port at which a client reaches a broker that listens
// on host and port, and has these rules.
func Route(rules []Rule, host string, port uint16, client netip.Addr) string {
	for _, r := range rules {
		if r.covers(client) {
			return r.route(port)
		}
	}
	return Rule{Host: host}.route(port)
}

// Address is the broker as one client sees it.
type Address struct {
	// Route is a host and port, for routes.
	Route string
	// IP is the same for message ids, which have no room for a name.
	IP netip.AddrPort
}

// Book gives each connection its Address.
type Book struct {
	rules []Rule
	port  uint16
}

// Lookup finds the addresses of a host name, as net.Resolver does.
type Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)

// NewBook returns the addresses of a broker that listens on port. The first rule
// that covers a client applies.
func NewBook(ctx context.Context, rules []Rule, port uint16, lookup Lookup) (*Book, error) {
	b := &Book{port: port}
	for _, r := range rules {
		if !r.ip.IsValid() {
			ips, err := lookup(ctx, "ip", r.Host)
			if err != nil {
				return nil, fmt.Errorf("message ids need the IP address of --advertise %s: %w; give the address itself", r.Host, err)
			}
			for _, ip := range ips {
				if ip = ip.Unmap(); !r.ip.IsValid() || ip.Is4() && !r.ip.Is4() {
					r.ip = ip
				}
			}
		}
		if r.Port == 0 {
			r.Port = port
		}
		b.rules = append(b.rules, r)
	}
	return b, nil
}

// For returns the address for a client at remote that has reached us at local.
func (b *Book) For(local, remote netip.Addr) Address {
	for _, r := range b.rules {
		if r.covers(remote) {
			return Address{r.route(b.port), netip.AddrPortFrom(r.ip, r.Port)}
		}
	}
	own := netip.AddrPortFrom(local.WithZone(""), b.port)
	return Address{own.String(), own}
}
