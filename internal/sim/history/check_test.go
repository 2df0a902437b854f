package history_test

import (
	"testing"
	"time"

	. "github.com/apogeemq/apogee/internal/sim/history"
)

const topic, retention = "orders", time.Hour

// A script writes the history of one queue by hand. Messages are named by their ids.
type script struct {
	*History
	now time.Time
}

func newScript() *script {
	s := &script{now: time.Unix(1e9, 0)}
	s.History = New(func() time.Time { return s.now }, retention)
	return s
}

// at places messages at consecutive offsets.
func at(offset int64, ids ...int64) (messages []Message) {
	for i, id := range ids {
		messages = append(messages, Message{Payload: Payload{ID: id, Tag: "A"}, Topic: topic, Offset: offset + int64(i), Position: 100 * id})
	}
	return messages
}

func (s *script) do(request Request, reply Reply) {
	request.Topic = topic
	if end := s.Begin(request); reply.Outcome != Unknown {
		end(reply)
	}
}

func (s *script) send(outcome Outcome, offset int64, ids ...int64) {
	request, reply := Request{Kind: Send}, Reply{Outcome: outcome}
	for _, m := range at(offset, ids...) {
		request.Payloads = append(request.Payloads, m.Payload)
	}
	if outcome == OK {
		reply.Messages = at(offset, ids...)
	}
	s.do(request, reply)
}

// read is a final read of a queue that holds ids from offset first on.
func (s *script) read(first int64, ids ...int64) {
	s.readSome(first, first+int64(len(ids)), at(first, ids...))
}

func (s *script) readSome(first, end int64, messages []Message) {
	s.BeginFinalRead()
	s.do(Request{Kind: Pull, Value: first}, Reply{Outcome: OK, Messages: messages, Value: end, Min: first, Max: end})
}

func (s *script) commit(outcome Outcome, offset int64) {
	s.do(Request{Kind: Commit, Group: "g", Value: offset}, Reply{Outcome: outcome})
}

func (s *script) query(offset int64) {
	s.do(Request{Kind: QueryOffset, Group: "g"}, Reply{Outcome: OK, Value: offset})
}

func (s *script) describe(queues int64) {
	s.do(Request{Kind: DescribeTopic}, Reply{Outcome: OK, Value: queues})
}

func TestCheckJudgesWhatFollowsTwoSendsAndACommit(t *testing.T) {
	const sound Flaw = ""
	tests := map[string]struct {
		want Flaw
		then func(s *script)
	}{
		"all is read":              {sound, func(s *script) { s.read(0, 1, 2) }},
		"an unknown send is there": {sound, func(s *script) { s.send(Unknown, 0, 3, 4); s.read(0, 1, 2, 3, 4) }},
		"an unknown send is not":   {sound, func(s *script) { s.send(Unknown, 0, 3); s.read(0, 1, 2) }},
		"an old message is gone":   {sound, func(s *script) { s.now = s.now.Add(retention); s.read(1, 2) }},
		"a young message is gone":  {ExpiredEarly, func(s *script) { s.read(1, 2) }},
		"the last is gone":         {LostTail, func(s *script) { s.read(0, 1) }},
		"the end went back":        {BoundsFell, func(s *script) { s.read(0, 1) }},
		"the first is passed over": {Hole, func(s *script) { s.readSome(0, 2, at(1, 2)) }},
		"offsets have a gap":       {Skipped, func(s *script) { s.send(OK, 3, 3); s.readSome(0, 4, append(at(0, 1, 2), at(3, 3)...)) }},
		"a stranger is read":       {Invented, func(s *script) { s.read(0, 1, 2, 9) }},
		"a refused send is read":   {RefusedYetKept, func(s *script) { s.send(Refused, 0, 3); s.read(0, 1, 2, 3) }},
		"an offset is given twice": {OffsetReused, func(s *script) { s.send(OK, 1, 3) }},
		"a message is there twice": {TwoPlaces, func(s *script) { s.read(0, 1, 2, 2) }},
		"half a batch is there":    {BatchBroken, func(s *script) { s.send(Unknown, 0, 3, 4); s.read(0, 1, 2, 3) }},
		"a batch is interleaved":   {BatchBroken, func(s *script) { s.send(Unknown, 0, 3, 4); s.send(OK, 3, 5); s.read(0, 1, 2, 3, 5, 4) }},
		"a later send comes first": {Reordered, func(s *script) { s.send(OK, 3, 3); s.send(OK, 2, 4) }},
		"what was read once is gone": {LostTail, func(s *script) {
			s.send(Unknown, 0, 3)
			s.read(0, 1, 2, 3)
			s.read(0, 1, 2)
		}},
		"a body changed": {Invented, func(s *script) {
			messages := at(0, 1, 2)
			messages[1].Digest++
			s.readSome(0, 2, messages)
		}},
		"a filter drops a match": {Skipped, func(s *script) {
			s.do(Request{Kind: Pull, Tag: "A"}, Reply{Outcome: OK, Messages: at(1, 2), Value: 2, Max: 2})
		}},
		"a filter lets another tag through": {Skipped, func(s *script) {
			s.do(Request{Kind: Pull, Tag: "B"}, Reply{Outcome: OK, Messages: at(1, 2), Value: 2, Max: 2})
		}},
		"a valid offset is corrected": {FalseCorrection, func(s *script) {
			s.do(Request{Kind: Pull, Value: 2}, Reply{Outcome: OK, Moved: true, Max: 2})
		}},
		"a pull fails":    {Unreadable, func(s *script) { s.BeginFinalRead(); s.do(Request{Kind: Pull}, Reply{Outcome: Refused}) }},
		"a lookup misses": {NotFound, func(s *script) { s.do(Request{Kind: Lookup, Payloads: []Payload{{ID: 1}}}, Reply{Outcome: OK}) }},

		"a commit goes back":          {sound, func(s *script) { s.commit(OK, 1); s.query(1); s.read(0, 1, 2) }},
		"an unknown commit is late":   {sound, func(s *script) { s.commit(Unknown, 1); s.query(2); s.query(1); s.read(0, 1, 2) }},
		"an unknown commit is undone": {WrongOffset, func(s *script) { s.commit(Unknown, 1); s.query(1); s.query(2) }},
		"an offset is made up":        {WrongOffset, func(s *script) { s.commit(Unknown, 5); s.query(7) }},
		"a commit is lost":            {WrongOffset, func(s *script) { s.query(0) }},
		"a refused commit counts":     {WrongOffset, func(s *script) { s.commit(Refused, 1); s.query(1) }},

		"a topic is lost": {WrongTopic, func(s *script) { s.describe(0) }},
		"a deletion in doubt took effect": {sound, func(s *script) {
			s.do(Request{Kind: DeleteTopic}, Reply{})
			s.describe(0)
			s.query(0)
			s.read(0)
		}},
		"a deletion in doubt took half effect": {LostTail, func(s *script) { s.do(Request{Kind: DeleteTopic}, Reply{}); s.describe(4); s.read(0) }},
		"messages outlive a deletion":          {Resurrected, func(s *script) { s.do(Request{Kind: DeleteTopic}, Reply{Outcome: OK}); s.read(0, 1, 2) }},
		"nothing is read at the end":           {ProvesNothing, func(*script) {}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			s := newScript()
			s.do(Request{Kind: SetTopic, Value: 4}, Reply{Outcome: OK})
			s.send(OK, 0, 1)
			s.send(OK, 1, 2)
			s.commit(OK, 2)
			test.then(s)
			if got := s.Check(Floor{}); test.want == sound && got != nil || test.want != sound && !got.Has(test.want) {
				t.Fatalf("want %q, got %v", test.want, got.Err())
			}
		})
	}
}

func TestRunBelowItsFloorFails(t *testing.T) {
	s := newScript()
	s.send(OK, 0, 1)
	s.send(Refused, 0, 2)
	s.commit(Unknown, 1)
	s.read(0, 1)
	for _, floor := range []Floor{{Sends: 2}, {Commits: 1}, {Faults: 1}} {
		if !s.Check(floor).Has(ProvesNothing) {
			t.Errorf("the run passes for %+v", floor)
		}
	}
	s.Fault()
	if err := s.Check(Floor{Sends: 1, Faults: 1}).Err(); err != nil {
		t.Error(err)
	}
}

func TestForkForgetsWhatCameLater(t *testing.T) {
	s := newScript()
	end := s.Begin(Request{Kind: Send})
	moment := s.Freeze(func() {})
	end(Reply{Outcome: OK})
	s.send(OK, 0, 1)
	if ops := s.Fork(moment, time.Now).Ops(); len(ops) != 1 || ops[0].Outcome != Unknown {
		t.Fatalf("the fork holds %+v", ops)
	}
}
