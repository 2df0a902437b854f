package client

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

// hedgeAfter is how long one name server has before the next is asked too.
const hedgeAfter = 150 * time.Millisecond

// nameServers are asked in turn, so that one with a stale view cannot hold the client.
type nameServers struct {
	peers []*peer
	turn  atomic.Uint32
}

func (n *nameServers) init(c *Client, list string) error {
	for _, address := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ';' || r == ' ' }) {
		if _, port, err := net.SplitHostPort(address); err != nil || port == "" {
			return invalid("name server %q: write it as host:port, such as 127.0.0.1:9876", address)
		}
		n.peers = append(n.peers, &peer{client: c, name: "the name server", address: address})
	}
	if len(n.peers) == 0 {
		return invalid("name servers: give at least one, such as 127.0.0.1:9876")
	}
	return nil
}

// inTurn puts those that have failed lately last.
func (n *nameServers) inTurn() []*peer {
	var well, shunned []*peer
	first := int(n.turn.Add(1) % uint32(len(n.peers)))
	for i := range n.peers {
		if p := n.peers[(first+i)%len(n.peers)]; p.isShunned() {
			shunned = append(shunned, p)
		} else {
			well = append(well, p)
		}
	}
	return append(well, shunned...)
}

// route returns the first route that any name server gives. A topic is missing
// or forbidden only if none that answers in time has it, as one may have just started.
func (n *nameServers) route(ctx context.Context, topic string) (*routeData, error) {
	type answer struct {
		data *routeData
		err  error
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	unasked, answers := n.inTurn(), make(chan answer, len(n.peers))
	var missing error
	var failures []error
	// Once all have been asked, one that is silent may hold up the rest only so long.
	lastWait := time.Minute // Their own time runs out first.
	for open, gaveUp := 0, false; !gaveUp && open+len(unasked) > 0; {
		if len(unasked) > 0 {
			p := unasked[0]
			unasked, open = unasked[1:], open+1
			asking.Go(func() {
				data, err := p.route(ctx, topic)
				answers <- answer{data, err}
			})
		}
		wait := hedgeAfter
		if len(unasked) == 0 {
			wait = lastWait
		}
		select {
		case a := <-answers:
			switch _, refused := errors.AsType[*ServerError](a.err); {
			case a.err == nil:
				return a.data, nil
			case errors.Is(a.err, ErrNoTopic), errors.Is(a.err, ErrForbidden):
				missing, lastWait = a.err, overdueAfter
			case refused && missing == nil:
				lastWait = hedgeAfter // It has no leader yet, and is worth asking again soon.
			}
			open, failures = open-1, append(failures, a.err)
		case <-time.After(wait):
			gaveUp = len(unasked) == 0
		}
	}
	if missing != nil {
		return nil, missing
	}
	return nil, &lookupError{errors.Join(failures...)}
}

func (p *peer) route(ctx context.Context, topic string) (*routeData, error) {
	reply, err := p.call(ctx, request{code: wire.GetRoute, fields: func(e *wire.Encoder) { e.Text("topic", topic) }})
	if err != nil {
		return nil, err
	}
	return parseRoute(reply.Body)
}

// lookupError hides that a lookup was in doubt, which says nothing about a send.
type lookupError struct{ cause error }

func (e *lookupError) Error() string {
	return "no route: " + strings.NewReplacer("\n", "; ", ErrInDoubt.Error()+": ", "").Replace(e.cause.Error())
}

func (e *lookupError) Unwrap() error {
	if errors.Is(e.cause, ErrClosed) {
		return ErrClosed
	}
	return ErrUnavailable
}
