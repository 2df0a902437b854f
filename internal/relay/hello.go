package relay

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/apogeemq/apogee/internal/wire"
)

// A link carries Remoting frames, and these codes besides. No client's request with
// such a code is carried.
const (
	// codeHello is a link's first request. Nothing follows until it has succeeded.
	codeHello wire.Code = firstLinkCode + iota
	// codeElsewhere answers a request that was not looked at, as the guest's member no
	// longer leads. Every later request gets the same answer.
	codeElsewhere
	// codeIdentified tells the client's member that a request had valid credentials, of the account in the body.
	codeIdentified

	firstLinkCode = 32700
)

const (
	linkVersion = 1
	// noRequest is the opaque of frames whose answers nobody waits for.
	noRequest = 0
)

// hello says for which client a link stands, and which leader it is meant for.
type hello struct {
	local, remote, reached netip.AddrPort
	reign                  reign
}

func (h hello) append(dst []byte) []byte {
	e := wire.Begin(dst, wire.Header{Encoding: wire.Binary, Code: codeHello, Version: linkVersion})
	e.Text("local", h.local.String())
	e.Text("remote", h.remote.String())
	e.Text("reached", h.reached.String())
	e.Int("epoch", int64(h.reign.epoch))
	e.Int("term", int64(h.reign.term))
	return e.End(nil)
}

func parseHello(f *wire.Frame) (h hello, err error) {
	if f.Code != codeHello || f.Version != linkVersion {
		return h, fmt.Errorf("the link begins with code %d of version %d, and this member knows version %d; upgrade the older member", f.Code, f.Version, linkVersion)
	}
	args := f.Args()
	h.reign = reign{uint64(args.Int64("epoch")), uint64(args.Int64("term"))}
	err = errors.Join(h.local.UnmarshalText(args.Bytes("local")), h.remote.UnmarshalText(args.Bytes("remote")), h.reached.UnmarshalText(args.Bytes("reached")))
	return h, errors.Join(err, args.Err())
}
