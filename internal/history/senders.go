package history

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// A message has only its sender's address. Who is behind that is recorded once for
// each connection and round. Times are in milliseconds.
const (
	senderRound = 10 * 60_000
	// senderSpan is how long a row holds, as a round may end late.
	senderSpan = senderRound + (slowestSave+1)*1000
	// heartbeatWait is how long a sender may take to tell its client id.
	heartbeatWait = 40_000

	maxSenders        = 64 << 10
	maxPendingSenders = 2 << 10
	// maxSenderRows is the most that a lookup reads for one message.
	maxSenderRows = 256
)

type senders struct {
	round atomic.Int64 // When it began.

	mu      sync.Mutex
	seen    map[senderKey]bool
	pending []*pendingSender
}

type senderKey struct {
	host           netip.AddrPort
	group, account string
}

// senderRow is a sender from a time on, for up to a round.
type senderRow struct {
	trace.Sender
	Since int64 `json:"since"`
}

type pendingSender struct {
	senderRow
	clientID func() string
	saved    bool
}

// LastSender is what a connection has last had recorded.
type LastSender struct {
	host  netip.AddrPort
	group string
	round int64
}

// Knows reports whether a sender needs no NoteSender, because last has been through it this round.
// If not, it sets last.
func (w *Writer) Knows(last *LastSender, host netip.AddrPort, group string) bool {
	current := LastSender{host, group, w.senders.round.Load()}
	if current == *last || len(group) > naming.MaxClientIDSize || w.config.Off {
		return true
	}
	*last = current
	return false
}

// NoteSender records who sends from an address. It asks clientID until that has an answer.
func (w *Writer) NoteSender(host netip.AddrPort, group, account string, clientID func() string) {
	all, key := &w.senders, senderKey{host, group, account}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.seen[key] || len(all.seen) == maxSenders || len(all.pending) == maxPendingSenders {
		return
	}
	if all.seen == nil {
		all.seen = map[senderKey]bool{}
	}
	row := senderRow{trace.Sender{Host: key.host.String(), Group: key.group, Account: key.account}, w.clock()}
	all.seen[key], all.pending = true, append(all.pending, &pendingSender{senderRow: row, clientID: clientID})
}

// senderSubject has the time in it, so that a lookup does not read a connection's whole life.
func senderSubject(host string, since int64) store.Subject {
	return store.Subject{Letter: sendersByHost, Number: xxh3.HashString(host) + uint64(since/senderSpan)}
}

// saveSenders saves a sender again when its client id has become known.
func (w *Writer) saveSenders(d *store.Draft) {
	all, now := &w.senders, w.clock()
	all.mu.Lock()
	defer all.mu.Unlock()
	if age := now - all.round.Load(); age >= senderRound || age < 0 {
		all.seen = nil
		all.round.Store(now)
	}
	crowded := len(all.pending) > maxPendingSenders/2
	all.pending = slices.DeleteFunc(all.pending, func(p *pendingSender) bool {
		if p.Client = p.clientID(); (!p.saved || p.Client != "") && w.mayRecord(d) {
			w.put(d, p.senderRow, senderSubject(p.Host, p.Since))
		}
		p.saved = true
		return p.Client != "" || crowded || now-p.Since > heartbeatWait
	})
}

// SenderAt says who was at an address at a time. Producers in one process may share a connection.
func SenderAt(history store.Chronicle, host string, at int64) (trace.Sender, error) {
	sender, rows := trace.Sender{Host: host}, 0
	var groups, accounts []string
	visit := func(row senderRow) bool {
		if row.Host == host && row.Since <= at && at-row.Since <= senderSpan {
			sender.Client, groups, accounts = cmp.Or(row.Client, sender.Client), append(groups, row.Group), append(accounts, row.Account)
		}
		rows++
		return rows < maxSenderRows
	}
	err := cmp.Or(eachRow(history, senderSubject(host, at-senderSpan), visit), eachRow(history, senderSubject(host, at), visit))
	slices.Sort(groups)
	slices.Sort(accounts)
	if accounts = slices.Compact(accounts); len(accounts) != 1 || rows >= maxSenderRows || err != nil {
		return trace.Sender{Host: host}, err // It is not on record, or the address has changed hands.
	}
	sender.Group, sender.Account = strings.Join(slices.Compact(groups), " or "), accounts[0]
	return sender, nil
}
