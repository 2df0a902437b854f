package group

// shareWindow is how far a share's readers may run ahead of its first unfinished message.
const shareWindow = 16 << 10

// share is a queue that one member of each cohort reads, each at its own pace.
// Every message is dealt to the first of them that comes by and wants it, and the
// group's offset is that of the first message that is not finished. Losing this
// state costs repeats, never a message.
//
// A reader cannot go back, since a client's commit only rises. A message that it
// has passed, and that then turns out to be left to it, is diverted: copied to the
// end of the retry topic, which is shared in the same way.
type share struct {
	floor int64
	// takers has an entry for each offset from floor on, which is nil while the message is free.
	takers []*reader
	// regrouped is where the takers ended when the members last changed. What is
	// owed before it may be for a filter that is gone.
	regrouped int64
}

// The takers that are not readers. An owed message is free, and a member has wanted it.
var owed, diverting, finished = new(reader), new(reader), new(reader)

func (s *share) end() int64 { return s.floor + int64(len(s.takers)) }

// taker returns the entry for an offset in the window.
func (s *share) taker(offset int64) **reader {
	for s.end() <= offset {
		s.takers = append(s.takers, nil)
	}
	return &s.takers[offset-s.floor]
}

// settle moves the floor past all that is finished, and returns it.
func (s *share) settle() int64 {
	done := 0
	for ; done < len(s.takers); done++ {
		if r := s.takers[done]; r == nil || r == owed || r == diverting || r != finished && r.committed <= s.floor+int64(done) {
			break
		}
	}
	s.floor, s.takers = s.floor+int64(done), s.takers[done:]
	return s.floor
}

// raise moves the floor past messages that have expired.
func (s *share) raise(floor int64) {
	if floor > s.floor {
		s.floor, s.takers = floor, s.takers[min(floor-s.floor, int64(len(s.takers))):]
	}
}

// beginShare starts from where the queue's reader stands, and reports whether it has one.
func (q *queue) beginShare() bool {
	for _, r := range q.readers {
		if r.active && !r.pulled.IsZero() && !q.wasShared {
			q.share = &share{floor: min(r.committed, r.position)}
			if r.isDrained() {
				q.share.floor = r.position
			}
			for offset := q.share.floor; offset < min(r.position, q.share.floor+shareWindow); offset++ {
				*q.share.taker(offset) = r
			}
			r.swept = q.share.end()
			return true
		}
	}
	return false
}

// release frees the messages from an offset on that a reader has not finished.
func (q *queue) release(r *reader, from int64) {
	s := q.share
	for offset := max(from, s.floor); offset < s.end(); offset++ {
		switch taker := s.taker(offset); {
		case *taker != r:
		case offset < r.committed:
			*taker = finished
		default:
			*taker = owed
			q.sweepFrom(offset)
		}
	}
}

// regroup has all readers look again: what was left to one member may now be another's.
func (q *queue) regroup() {
	if q.share != nil {
		q.share.regrouped = q.share.end()
		q.sweepFrom(0)
	}
}

// sweepFrom has all readers look again from an offset on.
func (q *queue) sweepFrom(offset int64) {
	for _, r := range q.readers {
		r.swept = min(r.swept, offset)
	}
}

// mayEndShare reports whether a reader that is now alone, and pulls at an offset,
// has all that is unfinished before it and nothing was dealt beyond.
func (q *queue) mayEndShare(own *reader, offset int64) bool {
	s := q.share
	if s.settle() > offset || s.end() != offset {
		return false
	}
	for _, r := range s.takers {
		if r != own && r != finished {
			return false
		}
	}
	return true
}

func (q *queue) admitToShare(p *Pull, verdict Verdict) Verdict {
	own := p.reader
	if q.share == nil && !q.beginShare() {
		return Verdict{Action: Locate}
	}
	own.activate()
	if p.Offset < own.position {
		// It never got those, or has dropped them.
		own.startAt(p.Offset)
		q.release(own, p.Offset)
	}
	own.swept = max(min(own.swept, p.Offset), q.share.settle())
	if own.swept >= q.share.floor+shareWindow {
		return Verdict{Action: Bounce}
	}
	verdict.Action, verdict.Offset, verdict.readAll = Deal, own.swept, own.swept < q.share.regrouped
	return verdict
}

// Located starts a share at the group's stored offset.
func (r *Registry) Located(p *Pull, offset int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if q := p.reader.queue; q.share == nil && q.reset == nil && !q.beginShare() {
		q.share, q.wasShared = &share{floor: offset}, false
	}
}

// Card is a message that was read for a pull, and what becomes of it.
type Card struct {
	Offset   int64
	Interest Interest
	// Deal sets one of these, or none if the message is left to others.
	Deliver, Divert bool
}

// Deal decides about the messages that were read from one offset up to next.
// Those that have no card are of no interest to anybody. It returns how far the
// pull has come, or false if the pull must be admitted again. Diverted must be told
// of any card that is to be diverted.
func (r *Registry) Deal(p *Pull, verdict Verdict, from, next int64, cards []Card) (reached int64, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	own, s := p.reader, p.reader.queue.share
	if s == nil || !r.stillStands(p, verdict) || own.swept < verdict.Offset {
		return 0, false
	}
	if from > verdict.Offset {
		s.raise(from)
	}
	reached = min(next, s.floor+shareWindow)
	for offset := max(from, s.floor); offset < reached; offset++ {
		for len(cards) > 0 && cards[0].Offset < offset {
			cards = cards[1:]
		}
		card := &Card{Offset: -1, Interest: Nobody}
		if len(cards) > 0 && cards[0].Offset == offset {
			card = &cards[0]
		}
		taker := s.taker(offset)
		if *taker == owed && card.Interest == Nobody {
			card.Interest = Absent
		}
		switch {
		case *taker != nil && *taker != owed:
		case card.Interest == Nobody, card.Offset != offset:
			*taker = finished
		case card.Interest == Others:
			*taker = owed
		case card.Interest == Absent, offset < p.Offset:
			*taker, card.Divert = diverting, true
		default:
			*taker, card.Deliver, own.fed = own, true, offset+1
		}
	}
	own.swept, own.position = reached, max(reached, p.Offset)
	p.share = s
	return reached, true
}

// Diverted says whether the copy of a message that Deal chose is in the log.
func (r *Registry) Diverted(p *Pull, offset int64, copied bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	q := p.reader.queue
	if q.share != p.share || offset < q.share.floor {
		return
	}
	if *q.share.taker(offset) = finished; !copied {
		*q.share.taker(offset) = owed
		q.sweepFrom(offset)
	}
}
