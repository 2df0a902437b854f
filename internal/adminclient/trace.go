package adminclient

import (
	"context"
	"net/netip"
	"net/url"
	"slices"
	"strconv"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/trace"
)

// Trace asks broker groups about a key or an id, and makes one journey of their
// answers. If some fail, it returns what the others know, with an error as Everywhere does.
func Trace(ctx context.Context, brokers []*Client, key string) (trace.Journey, error) {
	all, err := askForFacts(ctx, brokers, "key", key)
	// Both kinds of id look alike, so it is read as an offset id only if it is nothing else.
	host, position, isOffsetID := message.ParseID(key)
	if !isOffsetID || slices.ContainsFunc(all, trace.Facts.Found) {
		return trace.Assemble(key, all...), err
	}
	there, thereErr := askForFacts(ctx, HoldersOf(host, brokers), "position", strconv.FormatInt(position, 10))
	switch there = slices.DeleteFunc(there, func(facts trace.Facts) bool { return !facts.Found() }); {
	case len(there) == 1 && there[0].ID != "" && len(brokers) > 1:
		all, err = askForFacts(ctx, brokers, "key", there[0].ID) // Its retries and traces may be anywhere.
	case len(there) > 0:
		all = there
	case err == nil:
		err = thereErr
	}
	return trace.Assemble(key, all...), err
}

func askForFacts(ctx context.Context, brokers []*Client, name, value string) (all []trace.Facts, err error) {
	answers, err := Everywhere(brokers, func(c *Client) (trace.Facts, error) {
		return Get[trace.Facts](ctx, c, "trace/facts", url.Values{name: {value}})
	})
	for _, answer := range answers {
		all = append(all, answer.Value)
	}
	return all, err
}

// HoldersOf returns the broker group with the address that an offset id starts with, or all if none is known by it.
func HoldersOf(host netip.AddrPort, brokers []*Client) []*Client {
	if i := slices.IndexFunc(brokers, func(b *Client) bool { return slices.Contains(b.Remoting, host.String()) }); i >= 0 {
		return brokers[i : i+1]
	}
	return brokers
}
