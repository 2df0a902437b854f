package kafka

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/catchup"
)

const (
	// maxFetched bounds a reply's records, and tightFetched does while others leave many replies untaken.
	maxFetched, tightFetched = 4 << 20, 256 << 10
	// A client that is back within quickReturn loses little by more round trips. Its
	// replies are kept small enough for the processor's cache, which halves their cost.
	quickReturn, quickFetched = 10 * time.Millisecond, 1 << 20
	// maxWasted ends a reply whose partitions go on with messages that inflate beyond its room.
	maxWasted = 16 << 20
	// maxWatched bounds the partitions that all parked fetches wait for.
	// A request that is larger than its partitions need counts as one for each watchedSize bytes.
	maxWatched, watchedSize = 1 << 20, 40
	// fillPause spares a fetch that has records, but too few, a look for each new one.
	fillPause = 5 * time.Millisecond
	// fetchZstd is the first version that can read zstd.
	fetchZstd = 10
)

// ofFetches comes before ofTopics. Java's consumer ends at a code that it does not expect here.
var ofFetches = kinds{
	{broker.ErrOutOfRange, offsetOutOfRange},
	{broker.ErrInvalid, unknownTopicOrPartition},
	{broker.ErrForbidden, topicAuthorizationFailed},
}

var fetchBuffers = sync.Pool{New: func() any { return new([]byte) }}

// fetch is a request until it is answered.
type fetch struct {
	*session
	*kmsg.FetchRequest
	// queues has one for each partition of the request, as it was last seen.
	queues   []broker.Fetch
	deadline time.Time
	quick    bool
	// found is the bytes of records at the last look.
	found int
	// urgent says that waiting would not add to them, or that there is an error to tell.
	urgent bool
}

func (s *session) fetch(request *kmsg.FetchRequest) {
	// By giving out no session, we have every request name all its partitions.
	if request.Version >= 7 && request.SessionEpoch > 0 {
		s.reply(&kmsg.FetchResponse{ErrorCode: fetchSessionIDNotFound})
		return
	}
	count, wait := 0, time.Duration(request.MaxWaitMillis)*time.Millisecond
	for _, topic := range request.Topics {
		count += len(topic.Partitions)
	}
	f := &fetch{session: s, FetchRequest: request, queues: make([]broker.Fetch, count), deadline: time.Now().Add(wait)}
	f.quick = time.Since(s.lastFetched) < quickReturn
	if !f.look(wait <= 0) {
		f.hold()
	}
}

// hold parks the fetch until it has enough, or its time is up.
func (f *fetch) hold() {
	holder, weight := f.watched.Of(f.conn.Account()), int64(max(len(f.queues), f.request.size/watchedSize))
	if !holder.Take(weight) {
		f.conn.Refused("held-polls")
		f.look(true)
		return
	}
	timeout := time.AfterFunc(time.Until(f.deadline), f.conn.Wake)
	unwatch := f.watch()
	f.unpark = func() {
		timeout.Stop()
		unwatch()
		holder.Return(weight)
		f.unpark = nil
	}
	f.conn.Park(func() (answered bool) {
		if answered = f.look(!time.Now().Before(f.deadline)); answered {
			f.unpark()
		} else {
			unwatch()
			unwatch = f.watch()
		}
		return answered
	})
}

func (f *fetch) watch() (stop func()) {
	wake := f.conn.Wake
	if f.found > 0 {
		wake = func() { time.AfterFunc(fillPause, f.conn.Wake) }
	}
	return f.broker.WatchFetches(f.queues, wake)
}

// look reads the partitions, and answers if that has given enough or it is the last time.
func (f *fetch) look(last bool) (answered bool) {
	f.conn.AwaitRoom()
	buffer := fetchBuffers.Get().(*[]byte)
	defer fetchBuffers.Put(buffer)
	f.copying <- struct{}{}
	began := time.Now()
	reply := f.read((*buffer)[:0])
	read := catchup.Read{Took: time.Since(began)}
	<-f.copying
	if *buffer = reply; !last && !f.stopping && !f.urgent && f.found < int(f.MinBytes) {
		return false
	}
	for i := range f.queues {
		if q := &f.queues[i]; q.Bytes > 0 {
			f.fetched(q.Topic, q.Queue, q.Offset, q.Next, q.Bytes)
			read.Passed, read.Left = read.Passed+q.Next-q.Offset, read.Left+q.Max-q.Next
		}
	}
	resume := time.Now().Add(f.broker.Laggards.Pause(&f.reader, read))
	// A slow reader of a small reply must not keep a large buffer.
	if len(reply) < cap(reply)/8 {
		f.conn.Reply(func(dst []byte) []byte { return append(dst, reply...) })
	} else {
		f.conn.Deliver(reply, f.quick)
	}
	f.conn.Pause(time.Until(resume))
	f.lastFetched = time.Now()
	return true
}

// read encodes the reply around the records, which kmsg could only copy a second time.
func (f *fetch) read(dst []byte) []byte {
	w := writer{out: f.request.begin(dst), flexible: f.request.flexible}
	if w.int32(0); f.Version >= 7 { // No throttling.
		w.int16(0) // No error.
		w.int32(0) // No session.
	}
	room := min(int(f.MaxBytes), maxFetched)
	if !f.conn.HasRoom(maxFetched) {
		room = min(room, tightFetched)
	} else if f.quick {
		room = min(room, quickFetched)
	}
	f.found, f.urgent = 0, len(f.queues) == 0
	queues, elsewhere := f.queues, f.checkLeads()
	wasted := 0
	w.length(len(f.Topics))
	for _, topic := range f.Topics {
		w.text(topic.Topic)
		w.length(len(topic.Partitions))
		refusal := f.mayAskLeader(elsewhere, auth.Subscribe, topic.Topic)
		for i, wish := range topic.Partitions {
			queues[i] = broker.Fetch{
				Topic: topic.Topic, Queue: wish.Partition, Offset: wish.FetchOffset,
				MaxBytes: max(min(int(wish.PartitionMaxBytes), room-f.found), 0), AtLeastOne: f.found == 0,
			}
			f.readPartition(&w, &queues[i], refusal)
			if wasted += queues[i].Wasted; wasted >= maxWasted {
				room = 0
			}
		}
		queues = queues[len(topic.Partitions):]
		w.noTags()
	}
	w.noTags()
	end(w.out)
	return w.out
}

func (f *fetch) readPartition(w *writer, q *broker.Fetch, err error) {
	head := *w
	f.writeHead(w, q, 0)
	records := len(w.out)
	if err == nil {
		w.out, err = f.broker.Fetch(q, w.out)
	}
	// It makes the client start over, and a deposed leader may only be behind.
	if errors.Is(err, broker.ErrOutOfRange) {
		err = cmp.Or(f.confirmLead(), err)
	}
	if err == nil && q.Zstd && f.Version < fetchZstd {
		err = errNoZstd
	}
	if err != nil {
		w.out, q.Bytes, q.Min, q.Max = w.out[:records], 0, -1, -1
	}
	head.out = w.out[:len(head.out)] // Its size is fixed, so it can be written over.
	f.writeHead(&head, q, f.code(err, ofFetches, ofTopics))
	w.noTags()
	f.found += q.Bytes
	f.urgent = f.urgent || err != nil || q.Next < q.Max
}

func (f *fetch) writeHead(w *writer, q *broker.Fetch, code int16) {
	w.int32(q.Queue)
	w.int16(code)
	w.int64(q.Max)
	w.int64(q.Max) // All that can be read is stable.
	if f.Version >= 5 {
		w.int64(q.Min)
	}
	w.length(0) // Aborted transactions.
	if f.Version >= 11 {
		w.int32(noNode) // No replica is preferred.
	}
	w.fixedLength(q.Bytes)
}
