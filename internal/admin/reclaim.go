package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"time"
)

// ReclaimPreview is what deleting a broker group's oldest messages would do.
type ReclaimPreview struct {
	Reclaim
	Segments int   `json:"segments"`
	Bytes    int64 `json:"bytes"`
	// Unread is what groups would never get.
	Unread []Unread `json:"unread"`

	LogBytes int64 `json:"logBytes"`
	// Oldest is when the first message of a closed segment was stored.
	Oldest time.Time `json:"oldest,omitzero"`
}

// Unread counts messages of a topic that a group has yet to read.
type Unread struct {
	Group string `json:"group"`
	Topic string `json:"topic"`
	Count int64  `json:"count"`
}

// Reclaim deletes the segments before Keep.
type Reclaim struct {
	Keep uint64 `json:"keep"`
	// Through is when the newest message that would go was stored.
	Through time.Time `json:"through,omitzero"`
}

// Reclaimed is how far one request got. While there is More, send it again.
type Reclaimed struct {
	Bytes int64 `json:"bytes"`
	More  bool  `json:"more"`
}

func (a *api) previewReclaim(r *http.Request) (any, error) {
	q := queryOf(r)
	before := q.time("before", 0)
	if err := cmp.Or(q.err, a.broker.AwaitCurrent()); err != nil {
		return nil, err
	}
	plan, err := a.broker.PreviewReclaim(before)
	preview := ReclaimPreview{Reclaim{plan.Keep, TimeOf(plan.Through)}, plan.Segments, plan.Bytes, []Unread{}, plan.LogBytes, TimeOf(plan.Oldest)}
	for _, unread := range plan.Unread {
		preview.Unread = append(preview.Unread, Unread(unread))
	}
	return preview, err
}

func (a *api) reclaim(r *http.Request, wish Reclaim) (any, error) {
	var err error
	done := Reclaimed{More: true}
	for deadline := time.Now().Add(pagePatience); err == nil && done.More && time.Now().Before(deadline); {
		var freed int64
		freed, done.More, err = a.broker.ReclaimOldest(wish.Keep, max(wish.Through.UnixMilli(), 0))
		done.Bytes += freed
	}
	if done.Bytes > 0 {
		a.done(r, fmt.Sprintf("deleted %d bytes of the oldest messages", done.Bytes))
	}
	return done, err
}
