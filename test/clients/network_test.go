package clients

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/clients/driver"
)

// Inside and outside clients share a topic, and each is told only the address
// that it can reach, also in the id of a message that the other one sent.
func portMapping(s *stage) {
	gateway := s.gateway()
	sides := []struct {
		*stage
		addr string
	}{{s, s.broker.Broker}, {gateway.outside, gateway.broker.Addr()}}

	var sent []string
	for _, side := range sides {
		body := "sent to " + side.addr
		s.requireNames(side.addr, side.producer().sendBodies(body)[0])
		sent = append(sent, body)
	}
	require.Len(s, gateway.broker.sends(), 1, "only the outside producer uses the gateway")

	for _, side := range sides {
		require.Empty(s, gateway.broker.pullsOf(s.topic), "the inside consumer does not use the gateway")
		config := s.subscription()
		config.Group = unique("group")
		for body, delivery := range side.pushConsumer(config).expect(sent...) {
			s.requireNames(side.addr, delivery.Receipt)
			if s.client.has(messageQueries) {
				require.Equal(s, []string{body}, side.admin().find(driver.Query{OffsetID: delivery.Receipt.OffsetID}))
			}
		}
	}
	require.NotEmpty(s, gateway.broker.pullsOf(s.topic), "the outside consumer uses the gateway")
}

// requireNames checks the address in an offset id, if the client reveals one.
func (s *stage) requireNames(addr string, receipt driver.Receipt) {
	s.Helper()
	if !s.client.has(receipts) {
		return
	}
	id, err := hex.DecodeString(receipt.OffsetID)
	require.NoError(s, err)
	require.Len(s, id, 16, "an IPv4 address, a 4-byte port and a position")
	require.Equal(s, addr, netip.AddrPortFrom(netip.AddrFrom4([4]byte(id)), binary.BigEndian.Uint16(id[6:])).String())
}

func sendsUseVIPChannel(s *stage) {
	gateway := s.gateway()
	config := s.subscription()
	config.VIP = true
	s.roundTrip(gateway.outside.producerWith(driver.Config{VIP: true}), gateway.outside.pushConsumer(config), "important")

	require.Len(s, gateway.vip.sends(), 1)
	require.Empty(s, gateway.broker.sends())
}

func headersAreBinary(s *stage) {
	// The encoding is a setting of the whole JVM.
	s.driver = s.client.startDriver(s.T, "ROCKETMQ_SERIALIZE_TYPE=ROCKETMQ")

	gateway := s.gateway()
	threeSendModes(gateway.outside)

	require.NotEmpty(s, gateway.broker.sends())
	require.Empty(s, gateway.broker.seen(func(r seenRequest) bool { return r.Encoding != wire.Binary }))
}
