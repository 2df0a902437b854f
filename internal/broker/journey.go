package broker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// One lookup tells of no more than this. The newest come first.
const (
	maxTracedCopies    = 256
	maxTracedStandings = 8 << 10
	maxTracedStrays    = 64
	maxTracedSteps     = 2 << 10 // Of one copy.
)

// lookup gathers the facts about one key that a caller may see.
type lookup struct {
	*Broker
	caller    *auth.Caller
	key       []byte
	past      store.Chronicle
	pastSince int64

	stubs             []stub
	readers           map[string][]string // By topic.
	groups            map[string]trace.Standing
	copies, standings int
	facts             trace.Facts
}

func (b *Broker) newLookup(caller *auth.Caller, key []byte) *lookup {
	l := &lookup{Broker: b, caller: caller, key: key, readers: map[string][]string{}, groups: map[string]trace.Standing{}}
	l.facts.Search.Broker = b.Name()
	return l
}

// Trace returns what the caller may know of the messages with a key or an id, in any topic.
func (b *Broker) Trace(caller *auth.Caller, key string) (trace.Facts, error) {
	if key == "" || len(key) > message.MaxPropertiesSize {
		return trace.Facts{}, fmt.Errorf("%w: a trace needs a message's key or id, of 1 to %d bytes", ErrInvalid, message.MaxPropertiesSize)
	}
	facts, err := b.newLookup(caller, []byte(key)).search()
	// A hold that ended during the search has left a copy that the search may have missed.
	if err == nil && slices.ContainsFunc(facts.Copies, func(c trace.Copy) bool {
		return c.Status == trace.Withdrawn && !slices.ContainsFunc(facts.Copies, func(child trace.Copy) bool { return child.Parent == c.Place.Position })
	}) {
		return b.newLookup(caller, []byte(key)).search()
	}
	return facts, err
}

// TraceAt is Trace for the id of the message at a position. It finds nothing if there is none.
func (b *Broker) TraceAt(caller *auth.Caller, position int64) (trace.Facts, error) {
	l := b.newLookup(caller, nil)
	found, err := b.store.FindAt(position)
	if found.Message != nil && l.sees(found.Message) {
		l.stubs = append(l.stubs, stubOf(found))
	}
	if err == nil {
		err = l.finish(store.Subject{Letter: straysByPosition, Number: uint64(position)})
	}
	if err != nil || len(l.facts.Copies) == 0 || l.facts.Copies[0].ID == "" {
		return l.facts, err
	}
	id := l.facts.Copies[0].ID
	facts, err := b.Trace(caller, id)
	facts.ID = id
	return facts, err
}

func (l *lookup) sees(m message.Stored) bool {
	return l.Sees(l.caller, auth.OnTopic(auth.Subscribe, string(m.Topic())))
}

func (l *lookup) search() (trace.Facts, error) {
	var failed error
	var last int64
	reach, err := l.store.EachWithKey(l.key, func(found store.Found) bool {
		if !l.addReports(found.Message) && l.sees(found.Message) {
			var readers []string
			readers, failed = l.readersOf(string(found.Message.Topic()))
			l.stubs, l.copies, l.standings = append(l.stubs, stubOf(found)), l.copies+1, l.standings+len(readers)
		}
		if l.copies >= maxTracedCopies || l.standings >= maxTracedStandings {
			last = found.Message.StoreTime()
		}
		return failed == nil && last == 0
	})
	l.facts.Search.Since, l.facts.Search.Cut = trace.TimeOf(cmp.Or(last, reach.Since)), reach.Cut
	if err = cmp.Or(err, failed); err == nil {
		err = l.finish(straySubject(l.key))
	}
	return l.facts, err
}

// finish adds the history to what has been found.
func (l *lookup) finish(strays store.Subject) error {
	queues := map[index.Queue]bool{}
	for _, s := range l.stubs {
		queues[index.QueueOf(s.Topic, s.Message.Queue())] = true
	}
	// This also proves that no other leader knows more.
	err := l.changeAndWait(func(d *store.Draft) error {
		l.saveSenders(d)
		l.saveSpans(d, l.history.acts.TakeOf(func(act *trace.Act) bool { return queues[index.QueueOf(act.Topic, act.Queue)] }))
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if l.past, err = l.store.Chronicle(); err == nil {
		err = l.addStrays(strays)
	}
	if l.pastSince = l.past.Since(); l.config.Trace.NoHistory {
		l.pastSince = l.clock()
	}
	l.facts.Search.HistorySince = trace.TimeOf(l.pastSince)
	for i := 0; i < len(l.stubs) && err == nil; i++ {
		var c trace.Copy
		c, err = l.describe(&l.stubs[i])
		l.facts.Copies = append(l.facts.Copies, c)
	}
	return err
}

// eachRow visits the JSON rows about a subject.
func eachRow[V any](history store.Chronicle, subject store.Subject, visit func(V) (more bool)) error {
	var bad error
	err := history.About(subject, func(_ uint64, row []byte) bool {
		var value V
		bad = json.Unmarshal(row, &value)
		return bad == nil && visit(value)
	})
	if bad != nil {
		return fmt.Errorf("a row of the history: %w", bad)
	}
	return err
}

func (l *lookup) addStrays(subject store.Subject) error {
	count := 0
	return eachRow(l.past, subject, func(s stub) bool {
		// A trim may have been tried more than once.
		isKnown := func(other stub) bool {
			return other.Status != trace.Duplicate && other.Message.Position() == s.Message.Position()
		}
		if !l.sees(s.Message) || l.key != nil && !s.Message.Properties().Labels().Has(l.key) || s.Status == trace.Expired && slices.ContainsFunc(l.stubs, isKnown) {
			return true
		}
		l.stubs, count = append(l.stubs, s), count+1
		return count < maxTracedStrays
	})
}

func (l *lookup) placeOf(m message.Stored) trace.Place {
	return trace.Place{Broker: l.Name(), Topic: string(m.Topic()), Queue: m.Queue(), Offset: m.QueueOffset(), Position: m.Position()}
}

func (l *lookup) describe(s *stub) (c trace.Copy, err error) {
	m, labels := s.Message.Message(), s.Message.Properties().Labels()
	c = trace.Copy{
		Message: trace.Message{
			ID: string(labels.UniqueID), Topic: string(s.Message.Topic()), Tag: string(labels.Tag), Keys: trace.SplitKeys(string(labels.Keys)),
			Size: s.Size, Born: trace.TimeOf(m.BornTime), Place: l.placeOf(s.Message), Status: s.Status,
		},
		Stored: trace.TimeOf(s.Message.StoreTime()), Parent: m.Parent, Retries: int(m.Reconsumes),
		Transactional: m.SysFlag&(message.FlagHalf|message.FlagCommitted) != 0, Diverted: m.Properties.Get(group.PropertyDiverted) != nil,
	}
	if origin := m.Properties.Get(group.PropertyRetryTopic); origin != nil && isGroupTopic(c.Topic) {
		c.Topic = string(origin)
	}
	// By the time of a copy, another client may have the address.
	if c.Sender.Host = m.BornHost.String(); m.Parent == 0 {
		c.Sender, err = senderAt(l.past, c.Sender.Host, s.Message.StoreTime())
	}
	if !l.seesAccount(c.Sender.Account) {
		c.Sender.Account = ""
	}
	switch s.Status {
	case trace.Refused:
		c.Place, c.Steps = trace.Place{}, []trace.Step{s.Step}
	case trace.Duplicate:
		c.Steps = []trace.Step{s.Step}
	default:
		err = cmp.Or(err, l.addFate(&c, s))
	}
	return c, cmp.Or(err, l.addOriginal(&c))
}

// addFate adds what has happened to a message since it was stored.
func (l *lookup) addFate(c *trace.Copy, s *stub) error {
	err := eachRow(l.past, store.Subject{Letter: notesByPosition, Number: uint64(c.Place.Position)}, func(step trace.Step) bool {
		c.Steps = append(c.Steps, step)
		return len(c.Steps) < maxTracedSteps
	})
	switch {
	case err != nil:
		return err
	case s.Status == trace.Expired:
		c.Steps = append(c.Steps, s.Step)
	case l.store.TopicByID(s.Topic) == nil:
		c.Status = trace.Deleted
		return nil
	case c.Place.Offset == message.NotQueued:
		return l.addHold(c)
	default:
		c.Status = trace.Queued
	}
	c.Groups, err = l.groupsOf(s)
	return err
}

func (l *lookup) addHold(c *trace.Copy) error {
	switch h, held, err := store.HeldAt(l.store, c.Place.Position); {
	case !held:
		c.Status = trace.Withdrawn
		return err
	case h.Reason == store.HoldTimer:
		c.Status, c.Due = trace.Timed, trace.TimeOf(h.Due)
	case h.Reason == store.HoldUnresolved:
		c.Status = trace.Unresolved
	default:
		c.Status = trace.Uncommitted
	}
	return nil
}

// addOriginal names the message that a duplicate repeats, which is in the same topic.
func (l *lookup) addOriginal(c *trace.Copy) error {
	at := slices.IndexFunc(c.Steps, func(step trace.Step) bool { return step.Kind == trace.StepDuplicate })
	if at < 0 {
		return nil
	}
	found, err := l.store.FindAt(c.Steps[at].Place.Position)
	if c.Steps[at].Place = (trace.Place{}); found.Message != nil {
		c.Original, c.Steps[at].Place = string(found.Message.Properties().Get(message.PropertyUniqueID)), l.placeOf(found.Message)
	}
	return err
}
