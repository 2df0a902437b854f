package nameserver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/caller"
	"github.com/apogeemq/apogee/internal/cluster"
)

const (
	// A member that is silent for ownLife leaves the routes. One that dies closes
	// its connection, and leaves at once.
	beatInterval, ownLife = 5 * time.Second, 15 * time.Second
	retryInterval         = time.Second
	// repeatInterval is for Apache's name server, which does not say when another has taken our place.
	repeatInterval = 30 * time.Second
)

var errNoData = errors.New("this member has no data yet")

// link is a member's registration with one name server. It ends by closing its
// connection: some releases of RocketMQ take a goodbye for that of whoever has the id now.
type link struct {
	*Registrar
	address string
	changed chan struct{}
	// lost says that the connection for vouching has ended.
	lost  chan struct{}
	asked chan chan<- error

	counter int64
	trouble string
	rival   rival
	standing
}

// standing is what holds for one connection.
type standing struct {
	conn     *caller.Conn
	vouching *vouching
	// ours says that the name server is Apogee's.
	ours    bool
	friends map[string]bool

	// What the name server has. told is nil if that is not known.
	said   claim
	told   *map[string]share
	inFull time.Time
}

func (l *link) run(ctx context.Context) {
	defer l.hangUp()
	var answer chan<- error
	for {
		view, pause := l.Group.View(), beatInterval
		err := l.update(ctx, view)
		if answer != nil {
			answer <- err
		}
		if ctx.Err() != nil {
			return
		}
		if l.report(err); err != nil {
			// Hanging up also withdraws what a deposed leader has said.
			l.hangUp()
			pause = retryInterval
		}
		select {
		case <-ctx.Done():
			return
		case answer = <-l.asked:
			continue
		case <-view.Changed:
		case <-l.changed:
		case <-l.lost:
		case <-time.After(pause):
		}
		answer = nil
	}
}

// tell returns the outcome of an update that starts after the call.
func (l *link) tell(ctx context.Context) error {
	outcome, err := make(chan error, 1), context.DeadlineExceeded
	select {
	case l.asked <- outcome:
		select {
		case err = <-outcome:
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	if err != nil {
		return fmt.Errorf("name server %s: %w", l.address, err)
	}
	return nil
}

func (l *link) hangUp() {
	l.stopVouching()
	if l.conn != nil {
		l.conn.Close()
	}
	l.standing = standing{}
}

// report logs when the kind of trouble changes.
func (l *link) report(err error) {
	trouble := ""
	if _, refused := errors.AsType[caller.Refusal](err); refused || errors.Is(err, ErrNameTaken) || errors.Is(err, errDeposed) || errors.Is(err, errLoopback) {
		trouble = err.Error()
	} else if err != nil && !errors.Is(err, errNoData) {
		trouble = "unreachable"
	}
	if trouble != l.trouble && trouble != "" {
		l.Log.Error("cannot register with a name server, and will go on trying", "nameserver", l.address, "error", err)
	} else if trouble != l.trouble && err == nil {
		l.Log.Info("registered with a name server after all", "nameserver", l.address)
	}
	l.trouble = trouble
}

func (l *link) update(ctx context.Context, view *cluster.View) error {
	if !hasData(view) {
		return errNoData
	}
	if l.conn != nil {
		if err := l.speak(ctx, view); err == nil || ctx.Err() != nil {
			return err
		}
		l.hangUp() // The name server may have restarted.
	}
	conn, err := l.Dial.Connect(ctx, l.address)
	if err != nil {
		return err
	}
	l.standing = standing{conn: conn, friends: map[string]bool{}}
	return l.speak(ctx, view)
}

func (l *link) speak(ctx context.Context, view *cluster.View) error {
	own, err := l.claimOn(l.conn, view)
	if err != nil {
		return err
	}
	// At Apache's name server an address has one id, so this one would take the leader's away.
	if own.behindLeader {
		l.hangUp()
		return nil
	}
	if err := l.keepVouching(ctx); err != nil {
		return err
	}
	topics := l.topics.Load()
	stands := l.told != nil && own == l.said && (l.ours || time.Since(l.inFull) < repeatInterval)
	if stands {
		_, changed, err := l.queryVersion(l.conn, own.id, own.address, own.version(l.counter))
		if stands = !changed; err != nil || stands && (topics == l.told || own.id != masterID) {
			return err
		}
	}
	if !l.ours {
		if err := l.rival.weigh(l.look(l.conn, own, l.friends)); err != nil {
			return err
		}
	}

	var all, told map[string]share
	if own.withTopics {
		all = *topics
	}
	if stands {
		told = *l.told
	} else {
		l.inFull = time.Now()
	}
	l.counter++
	l.ours, err = l.register(l.conn, own, l.counter, all, told)
	l.said, l.told = own, topics
	return err
}
