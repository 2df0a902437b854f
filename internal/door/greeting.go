package door

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"time"
)

const tlsHandshake = 0x16

// greet reads all that comes before the port's own protocol.
func (l *listener) greet(c *Conn, silence, patience time.Duration) error {
	c.socket.allowance.Store(greetingBytes)
	err := c.SetDeadline(time.Now().Add(silence))
	if err != nil {
		return err
	}
	switch l.port.Way {
	case Direct:
		err = l.greetDirect(c, patience)
	case Introduced:
		err = c.readIntroduction()
	}
	if err != nil {
		// A port scan or a health check just leaves.
		if c.socket.allowance.Load() < greetingBytes && !errors.Is(err, io.EOF) && c.open.Err() == nil {
			l.keeper.complain(c.remote, err)
		}
		return err
	}
	return c.SetDeadline(time.Time{})
}

func (l *listener) greetDirect(c *Conn, patience time.Duration) error {
	if l.port.Kind != ForMembers && l.keeper.config.Balancers.Contains(AddressOf(c.remote).Addr()) {
		if _, err := c.readProxyHeader(); err != nil {
			return err
		}
	}
	// A frame between peers may begin like TLS, but not for three bytes.
	first := make([]byte, 1, 3)
	if _, err := io.ReadFull(c.Conn, first); err != nil {
		return err
	}
	if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	if first[0] == tlsHandshake {
		first = first[:3]
		if _, err := io.ReadFull(c.Conn, first[1:]); err != nil {
			return err
		}
	}
	c.Conn = &replay{c.Conn, first}
	if len(first) == 1 || first[1] != 3 || first[2] == 0 {
		return nil
	}
	return l.shakeHands(c)
}

func (l *listener) shakeHands(c *Conn) error {
	c.secure = tls.Server(c.Conn, l.tls)
	if err := c.secure.Handshake(); err != nil {
		l.keeper.config.Refused("tls")
		return fmt.Errorf("its TLS handshake failed: %w", err)
	}
	c.Conn, c.tls = c.secure, new(c.secure.ConnectionState())
	c.byMember, c.onBehalf = isMemberProtocol(c.tls.NegotiatedProtocol), c.tls.NegotiatedProtocol == protocolOnBehalf
	if !c.onBehalf {
		return nil
	}
	_, err := c.readProxyHeader()
	return err
}
