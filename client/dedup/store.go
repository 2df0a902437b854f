package dedup

import (
	"context"
	"time"
)

// Store remembers which messages are being handled and which have been. Each method
// is atomic, safe for concurrent use, may be repeated after an error, and returns when
// its context ends.
type Store interface {
	// Claim gives the key to owner for lease from now, unless the key is confirmed or
	// another owner's lease has not run out. An owner renews by claiming again.
	Claim(ctx context.Context, key Key, owner Owner, lease time.Duration) (Verdict, error)
	// Confirm marks the key as handled for the length of the window, whoever holds it.
	Confirm(ctx context.Context, key Key) error
	// Release ends owner's claim, if it has one.
	Release(ctx context.Context, key Key, owner Owner) error
	Window() Window
}

// Owner names one attempt to handle a message. It is random.
type Owner [16]byte

// Verdict is the answer to a claim.
type Verdict int

// The verdicts.
const (
	// Taken says that another owner holds the key.
	Taken Verdict = iota
	// Granted says that the caller holds the key.
	Granted
	// Handled says that the key is confirmed.
	Handled
)

// Window is how long a store remembers a confirmed key. A field of 0 sets no limit.
type Window struct {
	// Count is how many keys it remembers.
	Count int
	// Time is how long it remembers each.
	Time time.Duration
}

// DefaultTime is the window of the Redis and MySQL stores.
const DefaultTime = 24 * time.Hour
