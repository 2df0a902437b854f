package admin

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/access"
	"github.com/apogeemq/apogee/internal/auth"
)

// Event is an entry in a broker group's audit log.
type Event struct {
	auth.Event
	Broker string `json:"broker"`
}

// EventPage is part of the audit log.
type EventPage struct {
	Events []Event `json:"events"`
	Paging
}

func (a *api) listAudit(r *http.Request) (any, error) {
	q := queryOf(r)
	limit, since, kind, account := q.limit(), q.time("since", 0), auth.EventKind(q.Get("kind")), q.Get("account")
	if !slices.Contains([]auth.EventKind{"", auth.Change, auth.Export, auth.Refusal}, kind) {
		q.refuse("kind is %.40q, and must be change, export or refusal", kind)
	}
	var from *access.AuditCursor
	if q.Get("from") != "" {
		from = new(access.AuditCursor)
		q.cursor(&from[0], &from[1], &from[2], &from[3])
	}
	if q.err != nil {
		return nil, q.err
	}
	if err := durable(a.broker.FlushAudit(), nil); err != nil {
		return nil, err
	}
	page, tooOld := EventPage{Events: []Event{}}, false
	next, err := a.broker.ReadAudit(from, func(e auth.Event) bool {
		if tooOld = e.Time.UnixMilli() < since; !tooOld && (kind == "" || kind == e.Kind) && (account == "" || account == e.Account) {
			page.Events = append(page.Events, Event{e, a.broker.Name()})
		}
		return !tooOld && len(page.Events) < limit
	})
	if next != nil && !tooOld {
		page.Next = fmt.Sprintf("%d.%d.%d.%d", next[0], next[1], next[2], next[3])
	}
	return page, err
}

// UnsignedList has the addresses whose requests have counted as an account's without credentials.
type UnsignedList struct {
	Clients []access.UnsignedClient `json:"clients"`
}

func (a *api) listUnsigned(*http.Request) (any, error) {
	return UnsignedList{a.broker.UnsignedClients()}, nil
}

// audit records a request, and for a change returns once that is durable.
func audit(r *http.Request, kind auth.EventKind, result string) error {
	a := admissionOf(r)
	return a.judge.Audit(a.caller, kind, strings.TrimSuffix(r.Method+" "+r.URL.Path+": "+result, ": ")).Wait()
}
