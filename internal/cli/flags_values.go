package cli

import (
	"fmt"
	"math"
	"net"
	"net/netip"
	"reflect"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/server"
)

// decodeVerbatim keeps the bytes of an argument that are not UTF-8, which kong would replace.
func decodeVerbatim(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("string")
	target.SetString(token.String())
	return err
}

// byteSize is a size such as 100GiB.
type byteSize int64

func (b *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size > math.MaxInt64 {
		return fmt.Errorf("%q is not a size; write it like 512KiB or 10MiB", text)
	}
	*b = byteSize(size)
	return nil
}

// diskSize is a byteSize in which a forgotten unit would delete nearly everything.
type diskSize byteSize

func (d *diskSize) UnmarshalText(text []byte) error {
	if err := (*byteSize)(d).UnmarshalText(text); err != nil || *d != 0 && *d < 1<<20 {
		return fmt.Errorf("%q is not a size of 1MiB or more; write it like 100GiB", text)
	}
	return nil
}

// addressRange is a range such as 10.0.0.0/8, or one address.
type addressRange struct{ netip.Prefix }

func (r *addressRange) UnmarshalText(text []byte) (err error) {
	r.Prefix, err = auth.ParseRange(string(text))
	return err
}

func rangesOf(flags []addressRange) (ranges door.Ranges) {
	for _, r := range flags {
		ranges = append(ranges, r.Prefix)
	}
	return ranges
}

// peerAddress is the HOST:PORT of a peer port, whose number may be left out.
type peerAddress string

func (a *peerAddress) UnmarshalText(text []byte) error {
	host, port := strings.ToLower(strings.TrimSpace(string(text))), strconv.Itoa(int(server.DefaultConfig().BrokerPort)+1)
	if h, p, err := net.SplitHostPort(host); err == nil {
		host, port = h, p
	}
	host = strings.Trim(host, "[]")
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" || strings.ContainsAny(host, "/;@ ") || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("%q is not an address that a peer can dial; write HOST or HOST:PORT, and commas between several", text)
	}
	*a = peerAddress(net.JoinHostPort(host, port))
	return nil
}
