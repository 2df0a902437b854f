package message

import (
	"encoding/hex"
	"net/netip"
)

// AppendID appends the "offset id" of the message at position, as readers of
// host know it: the address and the position in upper-case hex.
func AppendID(dst []byte, host netip.AddrPort, position int64) []byte {
	var raw [hostSize + v6Extra + 8]byte
	return AppendHex(dst, be.AppendUint64(appendHost(raw[:0], host), uint64(position)))
}

// AppendHex appends raw, whose length is a multiple of 4, in upper-case hex.
func AppendHex(dst, raw []byte) []byte {
	for ; len(raw) > 0; raw = raw[4:] {
		dst = be.AppendUint64(dst, upperHex(be.Uint32(raw)))
	}
	return dst
}

// upperHex spells eight digits at once, since a batch's reply has an id for each message.
func upperHex(n uint32) uint64 {
	const ones = 0x0101010101010101
	x := uint64(n)
	x = (x | x<<16) & 0x0000FFFF0000FFFF
	x = (x | x<<8) & 0x00FF00FF00FF00FF
	x = (x | x<<4) & 0x0F0F0F0F0F0F0F0F
	isLetter := (x + 6*ones) >> 4 & ones
	return x + '0'*ones + ('A'-'9'-1)*isLetter
}

// ParseID undoes AppendID. A message's own id may look just the same.
func ParseID(id string) (host netip.AddrPort, position int64, valid bool) {
	const afterIP = 4 + 8
	raw, err := hex.DecodeString(id)
	ip, isIP := netip.AddrFromSlice(raw[:max(len(raw)-afterIP, 0)])
	if err != nil || !isIP {
		return host, 0, false
	}
	rest := raw[len(raw)-afterIP:]
	port, position := be.Uint32(rest), int64(be.Uint64(rest[4:]))
	return netip.AddrPortFrom(ip, uint16(port)), position, port>>16 == 0 && position >= 0
}
