// Package message is the stored form of a message. It is RocketMQ's own layout,
// so a classic pull copies stored bytes and decodes nothing.
package message

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"net/netip"
	"slices"
)

// The layout's own limits.
const (
	// MaxTopicSize is Kafka's. RocketMQ's classic clients, but for Go's, read the
	// length as a signed byte, and so only up to MaxClassicTopicSize.
	MaxTopicSize        = 249
	MaxClassicTopicSize = 127
	MaxPropertiesSize   = 1<<15 - 1
)

// Bits of a message's SysFlag.
const (
	FlagCompressed  = 0x1
	FlagHalf        = 0x4
	FlagCommitted   = 0x8
	flagBornV6      = 0x10
	flagStoreV6     = 0x20
	FlagCompression = 0x700
)

// Where the fields lie when both hosts are IPv4. An IPv6 host moves all that
// follows it by v6Extra.
const (
	atSize        = 0
	atMagic       = 4
	atBodyCRC     = 8
	atQueue       = 12
	atFlag        = 16
	atQueueOffset = 20
	atPosition    = 28
	atSysFlag     = 36
	atBornTime    = 40
	atBornHost    = 48
	atStoreTime   = 56
	atStoreHost   = 64
	atReconsumes  = 72
	atParent      = 76
	atBodySize    = 84
	atBody        = 88

	magic    = 0xDAA320A7
	hostSize = 8
	v6Extra  = 12
)

// ErrMalformed marks bytes whose lengths do not add up.
var ErrMalformed = errors.New("malformed message")

var be = binary.BigEndian

// Message is what a producer supplies, or what the broker copies from a stored one.
type Message struct {
	Body       []byte
	Properties Properties
	Flag       int32 // The application's own.
	SysFlag    int32
	Reconsumes int32
	BornTime   int64
	BornHost   netip.AddrPort
	// Parent is the position of the message that this is a copy of, or 0. It takes
	// the place of RocketMQ's link from a committed message to its half.
	Parent int64
}

// NotQueued is the queue offset of a message that is held back from its queue.
const NotQueued = -1

// Stamp is what the broker adds.
type Stamp struct {
	Topic       string
	Queue       int32
	QueueOffset int64
	Position    int64
	StoreTime   int64
}

// Append encodes m. The store host stays blank, since it depends on the reader:
// see SetStoreHost.
func Append(dst []byte, m *Message, stamp *Stamp) []byte {
	start := len(dst)
	sysFlag := m.SysFlag &^ (flagBornV6 | flagStoreV6)
	if isV6(m.BornHost) {
		sysFlag |= flagBornV6
	}
	size := Size(m, stamp.Topic)
	dst = slices.Grow(dst, size)[:start+atBornHost]
	head := (*[atBornHost]byte)(dst[start:])
	be.PutUint32(head[atSize:], uint32(size))
	be.PutUint32(head[atMagic:], magic)
	be.PutUint32(head[atBodyCRC:], crc32.ChecksumIEEE(m.Body)&0x7FFFFFFF)
	be.PutUint32(head[atQueue:], uint32(stamp.Queue))
	be.PutUint32(head[atFlag:], uint32(m.Flag))
	be.PutUint64(head[atQueueOffset:], uint64(stamp.QueueOffset))
	be.PutUint64(head[atPosition:], uint64(stamp.Position))
	be.PutUint32(head[atSysFlag:], uint32(sysFlag))
	be.PutUint64(head[atBornTime:], uint64(m.BornTime))
	dst = appendHost(dst, m.BornHost)
	dst = be.AppendUint64(dst, uint64(stamp.StoreTime))
	dst = be.AppendUint64(dst, 0)
	dst = be.AppendUint32(dst, uint32(m.Reconsumes))
	dst = be.AppendUint64(dst, uint64(m.Parent))
	dst = append(be.AppendUint32(dst, uint32(len(m.Body))), m.Body...)
	dst = append(append(dst, byte(len(stamp.Topic))), stamp.Topic...)
	return append(be.AppendUint16(dst, uint16(len(m.Properties))), m.Properties...)
}

// Size returns how many bytes Append adds.
func Size(m *Message, topic string) int {
	size := atBody + len(m.Body) + 1 + len(topic) + 2 + len(m.Properties)
	if isV6(m.BornHost) {
		size += v6Extra
	}
	return size
}

func isV6(host netip.AddrPort) bool { return host.Addr().Is6() && !host.Addr().Is4In6() }

func appendHost(dst []byte, host netip.AddrPort) []byte {
	switch ip := host.Addr().Unmap(); {
	case ip.Is4():
		four := ip.As4()
		dst = append(dst, four[:]...)
	case ip.Is6():
		dst = append(dst, ip.AsSlice()...)
	default:
		dst = be.AppendUint32(dst, 0)
	}
	return be.AppendUint32(dst, uint32(host.Port()))
}

// SetStoreHost fills in the store host of the stored message that begins at
// start and ends buf. Consumers make message ids from it, and tools dial those.
func SetStoreHost(buf []byte, start int, host netip.AddrPort) []byte {
	m := Stored(buf[start:])
	at := start + m.afterBornHost(atStoreHost)
	if isV6(host) {
		be.PutUint32(m[atSize:], uint32(len(m)+v6Extra))
		be.PutUint32(m[atSysFlag:], uint32(m.SysFlag()|flagStoreV6))
		buf = slices.Insert(buf, at, make([]byte, v6Extra)...)
	}
	appendHost(buf[:at], host)
	return buf
}

// Stored is one encoded message whose lengths are known to add up.
type Stored []byte

// Cut checks the message that starts b and splits it off.
func Cut(b []byte) (m Stored, rest []byte, err error) {
	if len(b) < atBody {
		return nil, nil, ErrMalformed
	}
	size := int64(be.Uint32(b))
	if size > int64(len(b)) || size < int64(Stored(b).afterHosts(atBody)) {
		return nil, nil, ErrMalformed
	}
	m = Stored(b[:size])
	at := m.topicAt()
	if at >= size {
		return nil, nil, ErrMalformed
	}
	at += 1 + int64(m[at])
	if at+2 > size || at+2+int64(be.Uint16(m[at:])) != size {
		return nil, nil, ErrMalformed
	}
	return m, b[size:], nil
}

func (m Stored) afterBornHost(at int) int {
	if m.SysFlag()&flagBornV6 != 0 {
		return at + v6Extra
	}
	return at
}

func (m Stored) afterHosts(at int) int {
	if m.SysFlag()&flagStoreV6 != 0 {
		at += v6Extra
	}
	return m.afterBornHost(at)
}

func (m Stored) topicAt() int64 {
	return int64(m.afterHosts(atBody)) + int64(be.Uint32(m[m.afterHosts(atBodySize):]))
}

func (m Stored) host(at int, v6 bool) netip.AddrPort {
	size := hostSize - 4
	if v6 {
		size += v6Extra
	}
	ip, _ := netip.AddrFromSlice(m[at : at+size])
	return netip.AddrPortFrom(ip, uint16(be.Uint32(m[at+size:])))
}

// Queue returns the number of the message's queue.
func (m Stored) Queue() int32 { return int32(be.Uint32(m[atQueue:])) }

// QueueOffset returns the message's place in its queue.
func (m Stored) QueueOffset() int64 { return int64(be.Uint64(m[atQueueOffset:])) }

// Position returns the message's place in the log, its broker-wide handle.
func (m Stored) Position() int64 { return int64(be.Uint64(m[atPosition:])) }

// SysFlag returns the flags that clients and broker set.
func (m Stored) SysFlag() int32 { return int32(be.Uint32(m[atSysFlag:])) }

// StoreTime returns when the broker took the message, in Unix milliseconds.
func (m Stored) StoreTime() int64 { return int64(be.Uint64(m[m.afterBornHost(atStoreTime):])) }

// Timestamp returns when the producer made the message or, if it did not say, the store time.
func (m Stored) Timestamp() int64 {
	if born := int64(be.Uint64(m[atBornTime:])); born > 0 {
		return born
	}
	return m.StoreTime()
}

// StoreHost returns the broker's address as this copy's reader knows it.
func (m Stored) StoreHost() netip.AddrPort {
	return m.host(m.afterBornHost(atStoreHost), m.SysFlag()&flagStoreV6 != 0)
}

// Body returns the body as it was sent, compressed or not.
func (m Stored) Body() []byte { return m[m.afterHosts(atBody):m.topicAt()] }

// Topic returns the topic's name.
func (m Stored) Topic() []byte {
	at := m.topicAt()
	return m[at+1 : at+1+int64(m[at])]
}

// Properties returns the message's properties.
func (m Stored) Properties() Properties {
	at := m.topicAt()
	return Properties(m[at+1+int64(m[at])+2:])
}

// Message returns what the producer supplied.
func (m Stored) Message() Message {
	return Message{
		Body:       m.Body(),
		Properties: m.Properties(),
		Flag:       int32(be.Uint32(m[atFlag:])),
		SysFlag:    m.SysFlag() &^ (flagBornV6 | flagStoreV6),
		Reconsumes: int32(be.Uint32(m[m.afterHosts(atReconsumes):])),
		BornTime:   int64(be.Uint64(m[atBornTime:])),
		BornHost:   m.host(atBornHost, m.SysFlag()&flagBornV6 != 0),
		Parent:     int64(be.Uint64(m[m.afterHosts(atParent):])),
	}
}

// Copy returns the content of a new message that descends from m.
func (m Stored) Copy() Message {
	content := m.Message()
	content.Parent = m.Position()
	return content
}
