package nameserver

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/caller"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/signed"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// vouching is the connection on which a member checks a name server's clients.
type vouching struct {
	*caller.Conn
	ended chan struct{}
}

// keepVouching comes before a registration, so that no route is there for everyone meanwhile.
func (l *link) keepVouching(ctx context.Context) error {
	if l.vouching != nil {
		// So that the name server does not take the connection for idle.
		e := wire.Begin(nil, wire.Header{Code: wire.OfferVouching, Flags: wire.FlagOneWay})
		if l.vouching.Write(e.End(nil)) == nil {
			return nil
		}
		l.stopVouching()
	}
	if l.Broker.Accounts().Open() || slices.Contains(l.Apache, l.address) {
		return nil
	}
	c, err := l.Dial.Connect(ctx, l.address)
	if err != nil {
		return err
	}
	c.Serve = func(request *wire.Frame) error { return c.Write(l.answer(request).To(request.Header, nil)) }
	_, err = c.Call(wire.OfferVouching, caller.Fields{"brokerName": l.Broker.Name()}, nil)
	if err = errors.Join(err, c.Socket.SetReadDeadline(time.Time{})); err != nil {
		c.Close()
		return err
	}
	ended := make(chan struct{})
	l.vouching = &vouching{c, ended}
	go func() {
		defer close(ended)
		_, _ = c.AwaitReply() // None comes, so this serves until the connection ends.
		c.Socket.Close()
		nap.Wake(l.lost)
	}()
	return nil
}

func (l *link) stopVouching() {
	if l.vouching != nil {
		l.vouching.Close()
		<-l.vouching.ended
		l.vouching = nil
	}
	select {
	case <-l.lost:
	default:
	}
}

func (l *link) answer(request *wire.Frame) transport.Answer {
	var q question
	if request.Code != wire.Vouch || json.Unmarshal(request.Body, &q) != nil || q.Request == nil {
		return transport.Unsupported(request.Code, "this broker")
	}
	return transport.JSON(judge(l.Broker, new(signed.Checker), q))
}
