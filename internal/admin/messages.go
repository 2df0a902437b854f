package admin

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/message"
)

// pageBytes ends a page of messages, both as they are stored and uncompressed.
const pageBytes = 2 << 20

// MessagePage is part of a list of messages.
type MessagePage struct {
	Messages []Message `json:"messages"`
	Paging
}

func positionIn(r *http.Request) (int64, error) {
	position, err := strconv.ParseUint(r.PathValue("position"), 10, 63)
	if err != nil {
		return 0, fmt.Errorf("%w: the position must be a number from a listing", broker.ErrInvalid)
	}
	return int64(position), nil
}

func (a *api) showMessage(r *http.Request) (any, error) {
	position, err := positionIn(r)
	if err != nil {
		return nil, err
	}
	m, err := a.broker.AllowAt(callerOf(r), auth.Subscribe, position)
	if err != nil {
		return nil, err
	}
	return a.describeMessage(m), nil
}

func (a *api) listMessages(r *http.Request) (any, error) {
	topic, err := a.broker.Topic(r.PathValue("topic"))
	if err != nil {
		return nil, err
	}
	q := queryOf(r)
	if q.Has("key") || q.Has("id") {
		return a.search(q, topic.Name)
	}
	if order := q.Get("order"); order == "newest" {
		return a.browseBack(q, topic.Name)
	} else if order != "" && order != "oldest" {
		q.refuse("order is %.40q, and must be oldest or newest", order)
	}
	return a.browse(q, func(out *broker.Messages, browse broker.Browse) (*broker.Place, error) {
		browse.Topic = topic.Name
		return a.broker.Browse(out, browse)
	})
}

func (a *api) browseBack(q *query, topic string) (any, error) {
	return a.browse(q, func(out *broker.Messages, browse broker.Browse) (*broker.Place, error) {
		from := browse.From
		if q.Get("from") == "" {
			from = broker.Place{Time: browse.Before, Queue: -1}
		}
		return a.broker.BrowseBack(out, topic, browse.Queue, from, q.time("since", 0))
	})
}

func (a *api) browse(q *query, read func(*broker.Messages, broker.Browse) (*broker.Place, error)) (any, error) {
	out := &broker.Messages{MaxCount: q.limit(), MaxBytes: pageBytes}
	browse := broker.Browse{Queue: int32(q.number("queue", -1, 0, math.MaxInt32)), Before: q.time("before", math.MaxInt64)}
	var queue int64
	browse.From.Time = q.time("since", 0)
	if q.cursor(&browse.From.Time, &queue, &browse.From.Offset); q.err != nil {
		return nil, q.err
	}
	browse.From.Queue = int32(min(queue, math.MaxInt32))
	next, err := read(out, browse)
	if err != nil {
		return nil, err
	}
	page, left := a.pageOf(out)
	if left != nil {
		next = &broker.Place{Time: left.StoreTime(), Queue: left.Queue(), Offset: left.QueueOffset()}
	}
	if next != nil {
		page.Next = cursorAt(*next)
	}
	return page, nil
}

func cursorAt(p broker.Place) string { return fmt.Sprintf("%d.%d.%d", p.Time, p.Queue, p.Offset) }

// BrowseCursor is the "from" of a page by time that starts with this message.
func (m Message) BrowseCursor() string {
	return cursorAt(broker.Place{Time: m.Stored.UnixMilli(), Queue: m.Queue, Offset: m.Offset})
}

// SearchCursor is the same for a search by key or id.
func (m Message) SearchCursor() string { return searchBelow(m.Stored, m.Position+1) }

func searchBelow(stored time.Time, position int64) string {
	return fmt.Sprintf("%d.%d", stored.UnixMilli(), position)
}

func (a *api) search(q *query, topic string) (any, error) {
	out := &broker.Messages{MaxCount: q.limit(), MaxBytes: pageBytes}
	search := broker.KeySearch{Key: []byte(q.Get("key") + q.Get("id")), UniqueID: q.Has("id"), From: q.time("since", 0), To: q.time("before", math.MaxInt64) - 1}
	if q.Has("key") == q.Has("id") || len(search.Key) == 0 || q.Has("queue") {
		q.refuse("a search needs either a key or an id, and covers all queues")
	}
	below := int64(math.MaxInt64)
	if q.cursor(&search.To, &below); q.err != nil {
		return nil, q.err
	}
	search.Accept = func(m message.Stored) bool { return m.Position() < below }
	if err := a.broker.FindByKey(out, topic, search); err != nil {
		return nil, err
	}
	// A search that has found something does not say whether it ran out of budget. The next one does.
	page, _ := a.pageOf(out)
	if count := len(page.Messages); count > 0 {
		last := page.Messages[count-1]
		page.Next = searchBelow(last.Stored, last.Position)
	}
	return page, nil
}

// pageOf also returns the first message that it had no room for.
func (a *api) pageOf(found *broker.Messages) (page MessagePage, left message.Stored) {
	page.Messages = []Message{}
	size := 0
	for stored := range found.All {
		if size >= pageBytes {
			return page, stored
		}
		m := a.describeMessage(stored)
		page.Messages, size = append(page.Messages, m), size+len(m.Body)
	}
	return page, nil
}
