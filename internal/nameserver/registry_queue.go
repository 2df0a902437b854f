package nameserver

import (
	"context"
	"errors"
	"net/netip"
	"time"

	fair "github.com/apogeemq/apogee/internal/share"
)

const (
	// Brokers have so many questions at a time about strangers, and as many about accounts.
	checksOfAll = 64
	// checksOfOne is for one account, or the strangers of one address.
	checksOfOne = 16
	// turnPatience outlasts the checks that wait for a silent broker.
	turnPatience = verdictPatience + 200*time.Millisecond
)

var errNoTurn = errors.New("too many requests wait for this name server to check their credentials; ask again, or ask another")

// asker is an account or else, for a connection that has shown none, where it comes from.
type asker struct {
	account string
	source  netip.Prefix
}

func askerOf(account string, client netip.Addr) asker {
	if account != "" {
		return asker{account: account}
	}
	source, _ := client.Prefix(min(client.BitLen(), 64)) // One host may have a whole /64. It cannot fail.
	return asker{source: source}
}

// checkQueue keeps a flood waiting here, and not at the brokers in front of everyone else.
type checkQueue struct {
	byAsker   fair.Turns[asker]
	byIsKnown fair.Turns[bool]
}

func newCheckQueue() *checkQueue {
	return &checkQueue{fair.Turns[asker]{Width: checksOfOne}, fair.Turns[bool]{Width: checksOfAll}}
}

// inTurn runs check, unless its turn is too long in coming.
func (q *checkQueue) inTurn(who asker, check func()) error {
	over := time.After(turnPatience)
	leaveOwn := q.byAsker.Take(context.Background(), who, over)
	if leaveOwn == nil {
		return errNoTurn
	}
	defer leaveOwn()
	leave := q.byIsKnown.Take(context.Background(), who.account != "", over)
	if leave == nil {
		return errNoTurn
	}
	defer leave()
	check()
	return nil
}
