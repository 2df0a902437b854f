package door

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"

	"github.com/pires/go-proxyproto"
)

// AddressOf returns one end of a TCP connection, with IPv4 in its own form.
func AddressOf(end net.Addr) netip.AddrPort {
	tcp, _ := end.(*net.TCPAddr)
	address := tcp.AddrPort()
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

// Guest is a connection that one member passes on to another.
type Guest struct {
	Client, Reached netip.AddrPort
	// Member says that the client has itself proved to belong to the cluster.
	Member bool
}

const memberMark = proxyproto.PP2_TYPE_MIN_CUSTOM

// Introduce begins a stream to another member with a PROXY header.
func Introduce(stream io.Writer, g Guest) error {
	// As IPv6, which has room for either kind at either end.
	header := proxyproto.Header{
		Version: 2, Command: proxyproto.PROXY, TransportProtocol: proxyproto.TCPv6,
		SourceAddr: asIPv6(g.Client), DestinationAddr: asIPv6(g.Reached),
	}
	if g.Member {
		if err := header.SetTLVs([]proxyproto.TLV{{Type: memberMark}}); err != nil {
			return err
		}
	}
	_, err := header.WriteTo(stream)
	return err
}

func asIPv6(address netip.AddrPort) net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.AddrFrom16(address.Addr().As16()), address.Port()))
}

// readIntroduction believes all that a member says. Of a balancer's header, only the client's address counts.
func (c *Conn) readIntroduction() error {
	header, err := c.readProxyHeader()
	if err != nil {
		return err
	}
	if _, reached, named := header.TCPAddrs(); named {
		c.local = net.TCPAddrFromAddrPort(AddressOf(reached))
	}
	marks, err := header.TLVs()
	c.byMember = slices.ContainsFunc(marks, func(mark proxyproto.TLV) bool { return mark.Type == memberMark })
	return err
}

// readProxyHeader takes the client's address, which a balancer's own health check does not have.
func (c *Conn) readProxyHeader() (*proxyproto.Header, error) {
	const longestLine = 108
	reader := bufio.NewReaderSize(c.Conn, longestLine)
	header, err := proxyproto.Read(reader)
	if err != nil {
		return nil, fmt.Errorf("a balancer must begin with a PROXY header; turn that on, or take it out of --balancers: %w", err)
	}
	ahead, _ := reader.Peek(reader.Buffered())
	c.Conn = &replay{c.Conn, ahead}
	if client, _, named := header.TCPAddrs(); named && header.Command.IsProxy() {
		c.remote = net.TCPAddrFromAddrPort(AddressOf(client))
	}
	return header, nil
}

// replay gives back the bytes that were read to see what a connection is.
type replay struct {
	net.Conn
	ahead []byte
}

func (r *replay) Read(b []byte) (int, error) {
	if len(r.ahead) == 0 {
		return r.Conn.Read(b)
	}
	n := copy(b, r.ahead)
	r.ahead = r.ahead[n:]
	return n, nil
}
