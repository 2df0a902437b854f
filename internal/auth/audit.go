package auth

import (
	"net/netip"
	"time"
)

// EventKind is a kind of entry in the audit log.
type EventKind string

// The kinds.
const (
	Change  EventKind = "change"
	Export  EventKind = "export"
	Refusal EventKind = "refusal"
)

// Event is an entry in the audit log.
type Event struct {
	Time time.Time `json:"time"`
	Kind EventKind `json:"kind"`
	// Account is empty for a caller who has none.
	Account string     `json:"account,omitempty"`
	Key     string     `json:"key,omitempty"`
	From    netip.Addr `json:"from,omitzero"`
	What    string     `json:"what"`
	// Count is how often it happened within a few seconds.
	Count int64 `json:"count"`
}
