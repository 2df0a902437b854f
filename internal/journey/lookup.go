package journey

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/history"
	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/refusal"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// One lookup tells of no more than this. The newest come first.
const (
	maxTracedCopies    = 256
	maxTracedStandings = 8 << 10
	maxTracedStrays    = 64
	maxTracedSteps     = 2 << 10 // Of one copy, and stepsPerGroup more for each group.
	stepsPerGroup      = 8

	// maxSifted is how many it reads in one place where it takes reading to tell whose they are.
	maxSifted = 8 << 10
)

// lookup gathers the facts about one key that a caller may see.
type lookup struct {
	*Finder
	caller    *auth.Caller
	key       []byte
	past      store.Chronicle
	pastSince int64

	stubs             []history.Stub
	readsLeft         map[uint32]int      // By topic.
	readers           map[string][]string // By topic.
	groups            map[string]trace.Standing
	copies, standings int
	facts             trace.Facts
}

func (f *Finder) newLookup(caller *auth.Caller, key []byte) *lookup {
	l := &lookup{Finder: f, caller: caller, key: key, readsLeft: map[uint32]int{}, readers: map[string][]string{}, groups: map[string]trace.Standing{}}
	l.facts.Search.Broker = f.Name
	return l
}

// Trace returns what the caller may know of the messages with a key or an id, in any topic.
func (f *Finder) Trace(caller *auth.Caller, key string) (trace.Facts, error) {
	if key == "" || len(key) > message.MaxPropertiesSize {
		return trace.Facts{}, fmt.Errorf("%w: a trace needs a message's key or id, of 1 to %d bytes", refusal.ErrInvalid, message.MaxPropertiesSize)
	}
	facts, err := f.newLookup(caller, []byte(key)).search()
	// A hold that ended during the search has left a copy that the search may have missed.
	if err == nil && slices.ContainsFunc(facts.Copies, func(c trace.Copy) bool {
		return c.Status == trace.Withdrawn && !slices.ContainsFunc(facts.Copies, func(child trace.Copy) bool { return child.Parent == c.Place.Position })
	}) {
		return f.newLookup(caller, []byte(key)).search()
	}
	return facts, err
}

// TraceAt is Trace for the id of the message at a position. It finds nothing if there is none.
func (f *Finder) TraceAt(caller *auth.Caller, position int64) (trace.Facts, error) {
	l := f.newLookup(caller, nil)
	found, err := f.Store.FindAt(position)
	if found.Message != nil && l.sees(found.Message) {
		l.stubs = append(l.stubs, history.StubOf(found))
	}
	if err == nil {
		err = l.finish(func() error { return history.StraysAt(l.past, position, l.strayAdder()) })
	}
	if err != nil || len(l.facts.Copies) == 0 || l.facts.Copies[0].ID == "" {
		return l.facts, err
	}
	id := l.facts.Copies[0].ID
	facts, err := f.Trace(caller, id)
	facts.ID = id
	return facts, err
}

func (l *lookup) sees(m message.Stored) bool {
	return l.Guard.Sees(l.caller, auth.OnTopic(auth.Subscribe, string(m.Topic())))
}

// mayRead keeps the messages that the caller may not see from using up the search.
func (l *lookup) mayRead(topic uint32) bool {
	left, known := l.readsLeft[topic]
	if !known {
		switch t := l.Store.TopicByID(topic); {
		case t != nil && l.Guard.Sees(l.caller, auth.OnTopic(auth.Subscribe, t.Name)):
			left = math.MaxInt
		case t == nil || naming.IsSharedTraceTopic(t.Name):
			left = maxSifted
		}
	}
	l.readsLeft[topic] = max(left-1, 0)
	return left > 0
}

func (l *lookup) search() (trace.Facts, error) {
	var failed error
	var last int64
	reach, err := l.Store.EachWithKey(l.key, l.mayRead, func(found store.Found) bool {
		if !l.addReports(found.Message) && l.sees(found.Message) {
			var readers []string
			readers, failed = l.readersOf(string(found.Message.Topic()))
			l.stubs, l.copies, l.standings = append(l.stubs, history.StubOf(found)), l.copies+1, l.standings+len(readers)
		}
		if l.copies >= maxTracedCopies || l.standings >= maxTracedStandings {
			last = found.Message.StoreTime()
		}
		return failed == nil && last == 0
	})
	l.facts.Search.Since, l.facts.Search.Cut = trace.TimeOf(cmp.Or(last, reach.Since)), reach.Cut
	if err = cmp.Or(err, failed); err == nil {
		err = l.finish(func() error { return history.StraysWithKey(l.past, l.key, l.strayAdder()) })
	}
	if err == nil && !l.facts.Search.Cut {
		var whole int64
		whole, err = l.past.DuplicatesSince()
		l.knowsSince(min(whole, l.Clock().UnixMilli()))
	}
	return l.facts, err
}

// knowsSince admits that messages from before a time may have been missed.
func (l *lookup) knowsSince(at int64) {
	if since := trace.TimeOf(at); since.After(l.facts.Search.Since) {
		l.facts.Search.Since = since
	}
}

// finish adds the history to what has been found.
func (l *lookup) finish(addStrays func() error) error {
	queues := map[index.Queue]bool{}
	for _, s := range l.stubs {
		queues[index.QueueOf(s.Topic, s.Message.Queue())] = true
	}
	err := l.History.SaveQueues(queues)
	if err != nil {
		return fmt.Errorf("%w: %w", store.ErrReadOnly, err)
	}
	if l.past, err = l.Store.Chronicle(); err == nil {
		err = addStrays()
	}
	if l.pastSince = l.past.Since(); l.History.IsOff() {
		l.pastSince = l.Clock().UnixMilli()
	}
	l.facts.Search.HistorySince = trace.TimeOf(l.pastSince)
	for i := 0; i < len(l.stubs) && err == nil; i++ {
		var c trace.Copy
		c, err = l.describe(&l.stubs[i])
		l.facts.Copies = append(l.facts.Copies, c)
	}
	return err
}

// strayAdder keeps the newest. The rows come oldest first.
func (l *lookup) strayAdder() func(history.Stub) (more bool) {
	logged, read := len(l.stubs), 0
	return func(s history.Stub) bool {
		if read++; read > maxSifted {
			l.facts.Search.Cut = true
			l.knowsSince(l.Clock().UnixMilli())
			return false
		}
		// A trim may have been tried more than once.
		isKnown := func(other history.Stub) bool {
			return other.Status != trace.Duplicate && other.Message.Position() == s.Message.Position()
		}
		if !l.sees(s.Message) || l.key != nil && !s.Message.Properties().Labels().Has(l.key) || s.Status == trace.Expired && slices.ContainsFunc(l.stubs, isKnown) {
			return true
		}
		if l.stubs = append(l.stubs, s); len(l.stubs)-logged > maxTracedStrays {
			l.stubs, l.facts.Search.Cut = slices.Delete(l.stubs, logged, logged+1), true
			l.knowsSince(l.stubs[logged].Message.StoreTime())
		}
		return true
	}
}
