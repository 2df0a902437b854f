package relay

import (
	"sync/atomic"

	"github.com/apogeemq/apogee/internal/wire"
)

const (
	maxRemembered = 32 << 20
	maxFarewells  = 64
)

// presence is what a new leader must be told so that it knows a client as the last
// one did: its latest heartbeat, and the groups that it has left since.
type presence struct {
	all    *atomic.Int64 // The bytes of every connection's.
	frames [][]byte      // One-way, so that the client gets no second answer.
}

// note keeps a heartbeat or a farewell. A client for which there is no room is
// unknown to a new leader until its next heartbeat.
func (p *presence) note(f *wire.Frame) {
	if f.Code == wire.Heartbeat {
		p.forget()
	} else if len(p.frames) == 0 {
		return
	}
	size, fits := packedSize(f)
	if !fits || len(p.frames) > maxFarewells || p.all.Load()+int64(size) > maxRemembered {
		p.forget()
		return
	}
	p.all.Add(int64(size))
	p.frames = append(p.frames, pack(f, size, noRequest, wire.FlagOneWay))
}

func (p *presence) forget() {
	for _, frame := range p.frames {
		p.all.Add(-int64(len(frame)))
	}
	p.frames = nil
}
