package trace

import (
	"time"

	"github.com/apogeemq/apogee/internal/naming"
)

// Facts are what one broker group knows about a key or an id.
type Facts struct {
	Search Search `json:"search"`
	// ID is that of the message at a position, if it was a position that was asked about.
	ID      string   `json:"id,omitempty"`
	Copies  []Copy   `json:"copies,omitempty"`
	Reports []Report `json:"reports,omitempty"`
}

// Found reports whether there is a message, or a client's report of one.
func (f Facts) Found() bool { return len(f.Copies) > 0 || len(f.Reports) > 0 }

// Copy is one record in the log, or what the history has of a message that is not there.
// Its Topic is the one that it was first sent to, and its Steps are only those that
// the record itself does not show. Its Status is Withdrawn if it was held and no longer is.
type Copy struct {
	Message
	Stored time.Time `json:"stored"`
	// Parent is the position of the message that it was copied from, or 0.
	Parent  int64 `json:"parent,omitempty"`
	Retries int   `json:"retries,omitempty"`
	// Transactional marks a half message and its committed copy.
	Transactional bool `json:"transactional,omitempty"`
	Diverted      bool `json:"diverted,omitempty"`
}

// owner returns the group whose retry or dead letter this is, if any.
func (c *Copy) owner() (group string, dead bool) { return naming.GroupOf(c.Place.Topic) }

func (c *Copy) wasHeld() bool { return c.Place.Offset < 0 }

// isStray reports whether it stands for a send that stored nothing.
func (c *Copy) isStray() bool { return c.Status == Duplicate || c.Status == Refused }

// Nobody writes the traces where there are no accounts. No account's name starts so.
const Nobody = "-"

// Report is a client's record, with the trace message that brought it.
type Report struct {
	Record Record    `json:"record"`
	Place  Place     `json:"place"`
	Stored time.Time `json:"stored"`
	Host   string    `json:"host"`
	// Account has sent it, if the topic is one that all accounts share.
	Account string `json:"account,omitempty"`
}
