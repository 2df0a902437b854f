package client

import (
	"errors"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/apogeemq/apogee/internal/sim/history"
)

const (
	reconnectPause = 50 * time.Millisecond
	// resendWithin is well inside the time for which a broker knows a send again.
	resendWithin = 8 * time.Second
)

// Roaming is the workload for a group of brokers: each actor takes any member, and
// another whenever its connection breaks, until Done is closed.
type Roaming struct {
	// Members returns the broker ports to choose from.
	Members func() []netip.AddrPort
	// Reigns counts the leaders so far. If it is set, sends in doubt are repeated to the next.
	Reigns func() int
	// Resent is called for each that is then acknowledged.
	Resent  func()
	Done    <-chan struct{}
	Pause   time.Duration // The longest between two steps.
	MaxBody int
}

// roam repeats a step. It returns only breaches of the protocol.
func (w Roaming) roam(target Target, rng *rand.Rand, connected func(*Client), step func() error) error {
	var c *Client
	defer func() {
		if c != nil {
			c.Close()
		}
	}()
	for {
		select {
		case <-w.Done:
			return nil
		case <-time.After(time.Duration(rng.Int64N(2) * rng.Int64N(int64(w.Pause)+1))):
		}
		var err error
		if c == nil {
			if c, err = w.connect(target, rng); err == nil {
				connected(c)
			}
		}
		if err == nil {
			err = step()
		}
		switch {
		case errors.Is(err, ErrDisconnected), errors.Is(err, errRefused):
			if c != nil {
				c.Close()
			}
			c = nil
			time.Sleep(reconnectPause)
		case err != nil:
			return err
		}
	}
}

func (w Roaming) connect(target Target, rng *rand.Rand) (*Client, error) {
	members := w.Members()
	return target.connect(members[rng.IntN(len(members))])
}

// Run is two producers, of which one sends again when in doubt, a consumer, and two clients that want one lock.
func (w Roaming) Run(target Target, rng *rand.Rand) error {
	role := func(step func(*actor) error) func(*rand.Rand) error {
		return func(rng *rand.Rand) error {
			a := &actor{Workload: Workload{MaxBody: w.MaxBody}, Target: target, rng: rng, next: map[Queue]int64{}}
			return w.roam(target, rng, func(c *Client) { a.client = c }, func() error { return step(a) })
		}
	}
	return together(rng, role((*actor).produce), role(w.insist), role((*actor).consume), role(contend("first")), role(contend("second")))
}

// RunHeld is HeldWorkload's actors.
func (w Roaming) RunHeld(target Target, rng *rand.Rand) error {
	role := func(act func(*holder, int) error) func(*rand.Rand) error {
		return func(rng *rand.Rand) error {
			h, step := &holder{Target: target, rng: rng, maxBody: w.MaxBody, next: map[Queue]int64{}}, 0
			return w.roam(target, rng, func(c *Client) { h.client, h.previous = c, target.History.NewID() }, func() error {
				step++
				return act(h, step-1)
			})
		}
	}
	return together(rng, role((*holder).time), role((*holder).transact), role((*holder).fail))
}

// insist repeats a send whose connection broke, once there is a new leader: the old
// one may not know that the connection is gone. To the history all attempts are one,
// so a second copy would show.
func (w Roaming) insist(a *actor) error {
	began := time.Now()
	call := a.send(a.steadyQueue(), 1+a.rng.IntN(2))
	end := a.History.Begin(call.requests[0])
	call.requests = nil
	result, err := a.client.Do(call)
	if err == nil {
		end(result.Reply)
	}
	if !errors.Is(err, ErrDisconnected) || w.Reigns == nil {
		return err
	}
	for reigns := w.Reigns(); time.Since(began) < resendWithin; time.Sleep(reconnectPause) {
		if w.Reigns() == reigns {
			continue
		}
		c, dialErr := w.connect(a.Target, a.rng)
		if dialErr != nil {
			continue
		}
		result, broken := c.Do(call)
		if c.Close(); result.Outcome == history.OK {
			end(result.Reply)
			w.Resent()
			break
		}
		// A refusal says nothing of the first attempt.
		if broken != nil {
			reigns = w.Reigns()
		}
	}
	return err
}

func contend(clientID string) func(*actor) error {
	return func(a *actor) error {
		time.Sleep(200 * time.Millisecond)
		q := Queue{Topic: SteadyTopic}
		if a.rng.IntN(4) == 0 {
			return a.do(Unlock(q, clientID))
		}
		return a.do(Lock(q, clientID))
	}
}
