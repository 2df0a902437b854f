package door

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/netip"

	"github.com/pires/go-proxyproto"
)

// AddressOf returns one end of a TCP connection, with IPv4 in its own form.
func AddressOf(end net.Addr) netip.AddrPort {
	tcp, _ := end.(*net.TCPAddr)
	address := tcp.AddrPort()
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

// Introduce begins a stream to another member with the two ends of a client's connection.
func Introduce(stream io.Writer, client, reached netip.AddrPort) error {
	// As IPv6, which has room for either kind at either end.
	header := proxyproto.Header{
		Version: 2, Command: proxyproto.PROXY, TransportProtocol: proxyproto.TCPv6,
		SourceAddr: asIPv6(client), DestinationAddr: asIPv6(reached),
	}
	_, err := header.WriteTo(stream)
	return err
}

func asIPv6(address netip.AddrPort) net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.AddrFrom16(address.Addr().As16()), address.Port()))
}

// readIntroduction takes the client's address from a PROXY header, and returns the
// address that the client reached. A balancer's own health check names neither.
func (c *Conn) readIntroduction() (reached net.Addr, err error) {
	const longestLine = 108
	reader := bufio.NewReaderSize(c.Conn, longestLine)
	header, err := proxyproto.Read(reader)
	if err != nil {
		return nil, fmt.Errorf("a balancer must begin with a PROXY header; turn that on, or take it out of --balancers: %w", err)
	}
	ahead, _ := reader.Peek(reader.Buffered())
	c.Conn = &replay{c.Conn, ahead}
	source, destination, named := header.TCPAddrs()
	if !named || header.Command.IsLocal() {
		return c.local, nil
	}
	c.remote = net.TCPAddrFromAddrPort(AddressOf(source))
	return net.TCPAddrFromAddrPort(AddressOf(destination)), nil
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
