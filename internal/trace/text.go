package trace

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// The texts here are English for people, and may hold anyone's characters.

func clock(t time.Time) string { return t.Local().Format("2006-01-02T15:04:05.000Z07:00") }

// with returns a phrase about a value, unless that is its zero value.
func with[T comparable](format string, value T) string {
	if value == *new(T) {
		return ""
	}
	if t, isTime := any(value).(time.Time); isTime {
		return fmt.Sprintf(format, clock(t))
	}
	return fmt.Sprintf(format, value)
}

func (p Place) String() string {
	if p.Offset < 0 {
		return fmt.Sprintf("topic %s on %s, position %d", p.Topic, p.Broker, p.Position)
	}
	return fmt.Sprintf("topic %s on %s, queue %d, offset %d, position %d", p.Topic, p.Broker, p.Queue, p.Offset, p.Position)
}

func (s Sender) String() string {
	return s.Host + with(", client %s", s.Client) + with(", producer group %s", s.Group) + with(", account %s", s.Account)
}

// String says what it means that the search has found nothing.
func (s Search) String() string {
	switch {
	case s.Cut:
		return "not found on " + s.Broker + with(" since %s", s.Since) + ", where the search reached its limit"
	case s.Since.IsZero():
		return "never arrived at " + s.Broker
	}
	return fmt.Sprintf("not found on %s since %s; what came before is not all on record", s.Broker, clock(s.Since))
}

// Summary says in a sentence whether the message has reached its queue.
func (m *Message) Summary() string {
	switch m.Status {
	case Queued:
		if len(m.Groups) == 0 {
			return "stored, and no group is known to read its topic"
		}
		return "stored"
	case Timed:
		return "still pending: due at " + clock(m.Due)
	case Uncommitted:
		return "still pending: its transaction has no outcome yet"
	case Unresolved:
		return "still pending: its transaction is unresolved; see apogee transaction commit and rollback"
	case RolledBack:
		return "rolled back, so no group gets it"
	case Recalled:
		return "recalled, so no group gets it"
	case Duplicate:
		return "a duplicate of " + cmp.Or(m.Original, "an earlier message") + ", so no group gets it"
	case Refused:
		return "never arrived: the broker refused it"
	case Missing:
		return "not found: only clients' own traces tell of it"
	case Withdrawn:
		if m.ID == "" {
			return "no longer held back; it has no id by which a queued copy could be found"
		}
		return "rolled back, recalled or a duplicate: it never reached its queue, and the history no longer says why"
	case Expired:
		return "expired"
	case Deleted:
		return "deleted with its topic"
	}
	return string(m.Status)
}

// Summary says in a sentence where the message stands with the group.
func (g *Group) Summary() string {
	switch g.Outcome {
	case CommittedPast:
		return "delivered, and the group has committed past it"
	case Delivered:
		return "delivered, and not reported finished"
	case Retrying:
		return "failed, and is retried at " + clock(g.Due)
	case Waiting:
		text := cmp.Or(with("waiting behind a backlog of %d", g.Backlog), "waiting, next in its queue")
		if g.Paused {
			return text + "; the group is paused"
		} else if g.Offline {
			return text + "; no member is online"
		}
		return text
	case Filtered:
		return "left out by the filter" + with(" %s", g.Filter)
	case Skipped:
		return "skipped by an offset reset" + with(" by %s", g.By)
	case BeforeStart:
		return "before the group's start"
	case ExpiredUnread:
		return "expired unread"
	case Unrecorded:
		return "no delivery is on record, and the group is past it or does not tell what it has read"
	case Reported:
		return "known only from its clients' own traces"
	}
	return string(g.Outcome)
}

func (s Step) String() string {
	if s.Record != nil {
		return s.Record.describe(s.Who) + with(" (account %s)", s.Detail)
	}
	by, to := with(" by %s", s.Who), with(" to %s", s.Who)
	switch s.Kind {
	case StepStored, StepReleased, StepCommitted, StepDeadLettered:
		return string(s.Kind) + by + with(": %s", s.Place) + with(", due at %s", s.Due)
	case StepTimed:
		return "held back" + with(" until %s", s.Due)
	case StepRecalled:
		return "recalled" + with("; it was due at %s", s.Due)
	case StepPrepared:
		return "held back for its transaction: " + s.Place.String()
	case StepChecked:
		return fmt.Sprintf("check %d of its transaction went%s", s.Count, to)
	case StepUnresolved:
		return "left unresolved: " + cmp.Or(s.Detail, "no check brought an outcome")
	case StepRolledBack:
		return "rolled back" + by
	case StepResent:
		return "sent again" + by + " after an attempt in doubt, and stored once"
	case StepDuplicate:
		return "kept out, as the topic has had " + s.Detail
	case StepRefused:
		return "refused: " + s.Detail
	case StepDelivered, StepReceived:
		return fmt.Sprintf("delivery %d%s", s.Count, to)
	case StepExtended:
		return "invisible time changed" + by
	case StepFiltered:
		return "left out" + with(" for %s", s.Who) + " by the filter" + with(" %s", s.Detail)
	case StepPassed:
		return "committed past" + by
	case StepStarted:
		return "the group started after it"
	case StepSkipped:
		return "offset reset past it" + by
	case StepRewound:
		return "offset moved back before it" + by
	case StepRetried:
		return "handed back for retry" + with(" %d", s.Count) + with(", due at %s", s.Due)
	case StepDiverted:
		return "copied for a member that wants it" + with(", due at %s", s.Due)
	case StepReplayed:
		return "replayed from the dead letters"
	case StepRedelivered:
		return "offered again" + by
	}
	return string(s.Kind) + by
}

func (r *Record) describe(who string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s reports %s:", who, r.Type)
	if r.Success != nil {
		fmt.Fprintf(&text, " success=%t", *r.Success)
	}
	for _, field := range []string{
		with(" result=%s", r.ContextCode), with(" state=%s", r.TransactionState), with(" fromCheck=%t", r.FromCheck), with(" cost=%dms", r.CostMillis),
		with(" retries=%d", r.Retries), with(" type=%s", r.MessageType), with(" group=%s", r.Group), with(" region=%s", r.Region),
		with(" tags=%s", r.Tags), with(" keys=%s", strings.Join(r.Keys, ",")), with(" length=%d", r.BodyLength), with(" broker=%s", r.StoreHost),
		with(" offsetId=%s", r.OffsetID), with(" request=%s", r.RequestID), with(" transaction=%s", r.TransactionID), with(" exactlyOnce=%s", r.ExactlyOnce),
	} {
		text.WriteString(field)
	}
	return text.String()
}
