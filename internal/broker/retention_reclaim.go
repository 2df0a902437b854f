package broker

import (
	"fmt"
	"slices"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

// Reclaim is what deleting the oldest segments ahead of retention would do.
type Reclaim struct {
	// Keep is the first segment that would stay.
	Keep     uint64
	Segments int
	Bytes    int64
	// Through is the store time of the newest message that would go.
	Through int64
	Unread  []Unread

	// LogBytes and Oldest, a store time, describe the log as it is.
	LogBytes, Oldest int64
}

// Unread counts messages of a topic that a group has yet to read.
type Unread struct {
	Group, Topic string
	Count        int64
}

// PreviewReclaim covers the closed segments whose messages were all stored before a time.
func (b *Broker) PreviewReclaim(before int64) (r Reclaim, err error) {
	var closed []store.Segment
	closed, r.LogBytes = b.store.Closed()
	for _, segment := range closed {
		if r.Oldest == 0 {
			r.Oldest = segment.FirstTime
		}
		if segment.LastTime >= before {
			break
		}
		r.Keep, r.Segments, r.Bytes, r.Through = segment.Number+1, r.Segments+1, r.Bytes+segment.Size, max(r.Through, segment.LastTime)
	}
	if r.Segments == 0 {
		return r, nil
	}
	for _, g := range b.store.Groups() {
		if r.Unread, err = b.appendUnread(r.Unread, g.Name, r.Keep); err != nil {
			return r, err
		}
	}
	return r, nil
}

func (b *Broker) appendUnread(unread []Unread, group string, keep uint64) ([]Unread, error) {
	lags, err := b.Lag(group)
	if err != nil {
		return nil, err
	}
	for _, lag := range lags {
		if lag.Behind() == 0 || naming.IsDeadLetterTopic(lag.Topic) { // Unread dead letters outlive their segment.
			continue
		}
		next := max(lag.Offset, lag.Min)
		kept, err := b.store.FirstKept(b.store.Queue(lag.Topic, lag.Queue), next, keep)
		if err != nil {
			return nil, err
		}
		if kept == next {
			continue
		}
		if last := len(unread) - 1; last < 0 || unread[last].Group != group || unread[last].Topic != lag.Topic {
			unread = append(unread, Unread{Group: group, Topic: lag.Topic})
		}
		unread[len(unread)-1].Count += kept - next
	}
	return unread, nil
}

// ReclaimOldest deletes the oldest segment, if it lies before keep. One goes at a
// time, since the disk's reserve has room for the held messages of one.
// through is the preview's too: a log that was restored or begun anew has the same numbers.
func (b *Broker) ReclaimOldest(keep uint64, through int64) (freed int64, more bool, err error) {
	closed, _ := b.store.Closed()
	if len(closed) == 0 || keep <= closed[0].Number {
		return 0, false, nil
	}
	if keep > closed[len(closed)-1].Number+1 {
		return 0, false, fmt.Errorf("%w: segment %d is not closed yet; send what the preview gave", ErrInvalid, keep-1)
	}
	if slices.ContainsFunc(closed, func(s store.Segment) bool { return s.Number < keep && s.LastTime > through }) {
		return 0, false, fmt.Errorf("%w: those segments have newer messages than the preview showed; look at a new one, and send its keep and through", ErrInvalid)
	}
	if err := b.trim(closed[0]); err != nil {
		return 0, false, err
	}
	return closed[0].Size, closed[0].Number+1 < keep, nil
}
