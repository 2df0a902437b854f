package group

import "time"

// identifyWait is how long a connection that repeats a client id stays out of the
// roster, unless all with that id have said who they are.
const identifyWait = time.Second

// identity tells twins, which are two processes with one client id, from one
// client's several connections. Addresses cannot: they differ from broker to broker,
// and twins may share one. So the client is asked when its consumer started. Every
// broker gets the same answer, and a stale connection gives none.
type identity struct {
	started int64 // By the client's clock. 0 if unknown.
	// questioned says that it has been asked, awaited that the answer is due, and
	// unanswered that none came.
	questioned, awaited, unanswered bool
	doubtUntil                      time.Time
}

// welcome notes a connection's first heartbeat.
func (g *state) welcome(now time.Time, newcomer *conn) {
	g.gathering.hear(now)
	newcomer.ordered = g.gathering.wasOrdered(now)
	for _, c := range g.conns {
		if c != newcomer && !c.guest && c.ClientID == newcomer.ClientID {
			newcomer.doubtUntil = now.Add(identifyWait)
			g.identify(c)
		}
	}
	if now.Before(newcomer.doubtUntil) {
		g.identify(newcomer)
	} else {
		g.note(now, newcomer, Joined)
	}
}

func (g *state) identify(c *conn) {
	if !c.awaited {
		c.questioned, c.awaited, c.unanswered = true, true, false
		c.client.Identify(g.name, c.ClientID)
	}
}

// Identified takes the answer to Client.Identify: a time, or 0 if the client does
// not tell. One that has not answered at all is asked again after its next heartbeat.
func (r *Registry) Identified(now time.Time, client Client, group string, started int64, answered bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g, c := r.find(client, group); c != nil {
		c.started, c.awaited, c.unanswered = started, false, !answered
		r.regroup(now, g)
	}
}

// Started returns what tells a client from its twins, or 0 if that is not known.
func (r *Registry) Started(client Client, group string) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, c := r.find(client, group); c != nil {
		return c.started
	}
	return 0
}

// certainConns returns the connections that belong in the roster, and sets g.doubtUntil for the rest.
func (g *state) certainConns(now time.Time) (certain []*conn) {
	awaited := map[string]bool{}
	for _, c := range g.conns {
		if c.awaited {
			awaited[c.ClientID] = true
		}
	}
	g.doubtUntil = time.Time{}
	for _, c := range g.conns {
		switch {
		case c.guest:
		case !awaited[c.ClientID] || !now.Before(c.doubtUntil):
			c.doubtUntil = time.Time{}
			certain = append(certain, c)
		case g.doubtUntil.IsZero() || c.doubtUntil.Before(g.doubtUntil):
			g.doubtUntil = c.doubtUntil
		}
	}
	return certain
}

// hostOf returns a connection of the member that a guest belongs to, if there is
// just one such member. It asks all who have not been asked, and reports whether
// answers are due.
func (g *state) hostOf(guest *conn) (host *conn, awaited bool) {
	ambiguous := false
	for _, c := range g.conns {
		if c.guest && c != guest {
			continue
		}
		if !c.questioned {
			g.identify(c)
		}
		awaited = awaited || c.awaited
		if c != guest && c.started != 0 && c.started == guest.started {
			ambiguous, host = ambiguous || host != nil && host.ClientID != c.ClientID, c
		}
	}
	if ambiguous {
		return nil, awaited
	}
	return host, awaited && host == nil
}
