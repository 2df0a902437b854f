package group

// forecast says which queues a change of roster moves. Clients do not tell how they
// divide queues, nor whether other brokers have some of the topic. But if all is now
// where their default rule puts it, that rule is trusted to go on.
type forecast struct {
	now, next []place // By rank.
	queues    map[string]int
	foreign   map[string]bool // Topics that do not follow the rule, or may not.
}

// place is a member's index in its cohort's list, and that list's length.
type place struct{ index, of int }

func (r roster) places() []place {
	places, sizes := make([]place, len(r)), map[uint64]int{}
	for rank, s := range r {
		places[rank].index = sizes[s.cohort]
		sizes[s.cohort]++
	}
	for rank, s := range r {
		places[rank].of = sizes[s.cohort]
	}
	return places
}

// owns is the default rule: runs of queues, the longer ones first.
func (p place) owns(queue int32, queues int) bool {
	size, longer := queues/p.of, queues%p.of
	first := p.index*size + min(p.index, longer)
	if p.index < longer {
		size++
	}
	return first <= int(queue) && int(queue) < first+size
}

func (g *state) forecast() forecast {
	f := forecast{g.roster.places(), g.next.places(), map[string]int{}, map[string]bool{}}
	for name := range g.queues {
		f.queues[name.Topic] = max(f.queues[name.Topic], int(name.Queue)+1)
	}
	for name, q := range g.queues {
		for _, r := range q.readers {
			if rank := r.conn.rank; r.active && (rank == unranked || !f.now[rank].owns(name.Queue, f.queues[name.Topic])) {
				f.foreign[name.Topic] = true
			}
		}
	}
	return f
}

func (f *forecast) mayLose(r *reader) bool {
	c, name := r.conn, r.queue.Queue
	if c.rank == unranked || c.nextRank == unranked {
		return false
	}
	now, next := f.now[c.rank], f.next[c.nextRank]
	if next.of == 1 {
		return false
	}
	// A lone member has all queues under any rule, which proves nothing.
	return now.of == 1 || f.foreign[name.Topic] || !next.owns(name.Queue, f.queues[name.Topic])
}
