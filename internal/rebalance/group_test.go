package rebalance_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	. "github.com/apogeemq/apogee/internal/rebalance"
)

const (
	session   = 45 * time.Second
	pollLimit = 5 * time.Minute
)

var errParked = errors.New("not answered yet")

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// stage owns a group as the coordinator does: it saves after each call, and ticks when that is due.
type stage struct {
	failer
	*Group
	now    time.Time
	ids    int
	full   bool
	header Header
	rows   map[string]Member
}

func newStage(t failer) *stage {
	return &stage{failer: t, Group: New(), now: time.Unix(1e9, 0), header: Header{State: Empty}, rows: map[string]Member{}}
}

func (s *stage) room(int) bool { return !s.full }

func (s *stage) save() {
	err := s.Save(func(h Header) error {
		s.header = h
		return nil
	}, func(id string, m *Member) error {
		if delete(s.rows, id); m != nil {
			s.rows[id] = *m
		}
		return nil
	})
	s.is("saving", err, nil)
}

func (s *stage) pass(d time.Duration) {
	end := s.now.Add(d)
	for due := s.Due(); !due.IsZero() && !due.After(end); due = s.Due() {
		if s.now.Before(due) {
			s.now = due
		}
		if s.Tick(s.now); !s.Due().IsZero() && !s.Due().After(s.now) {
			s.Fatalf("due again at once")
		}
		s.save()
	}
	s.now = end
}

var errMoved = errors.New("the lead has moved")

func (s *stage) failOver() {
	s.Abandon(s.now, errMoved)
	s.Group = Restore(s.now, s.header, slices.SortedFunc(maps.Values(s.rows), func(a, b Member) int { return strings.Compare(a.ID, b.ID) }))
}

func (s *stage) is(what string, got, want error) {
	s.Helper()
	if !errors.Is(got, want) {
		s.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (s *stage) shows(what string, got any, want string) {
	s.Helper()
	if fmt.Sprint(got) != want {
		s.Fatalf("%s: got %v, want %s", what, got, want)
	}
}

func (s *stage) stands(want string) {
	s.Helper()
	s.shows("the group", fmt.Sprint(s.Header().State, " ", s.Header().Generation, " with ", s.Len()), want)
}

// client keeps the last answer that it has had.
type client struct {
	*stage
	request Join
	joined  Joined
	part    []byte
	err     error
}

func subscription(topics ...string) []byte {
	return (&kmsg.ConsumerMemberMetadata{Topics: topics}).AppendTo(nil)
}

func (s *stage) client(name string, assignors ...string) *client {
	c := &client{stage: s, request: Join{ProtocolType: Consumers, MaySkip: true}}
	c.request.Terms = Terms{Client: Client{ClientID: name, Address: name + ":1"}, SessionTimeout: session, RebalanceTimeout: pollLimit}
	if assignors == nil {
		assignors = []string{"range"}
	}
	for _, assignor := range assignors {
		c.request.Protocols = append(c.request.Protocols, Protocol{assignor, subscription("orders")})
	}
	return c
}

func (s *stage) static(name, instance string) *client {
	c := s.client(name)
	c.request.InstanceID = instance
	return c
}

func (c *client) join() error {
	c.ids++
	c.err, c.request.FreshID = errParked, fmt.Sprint(c.request.ClientID, "-", c.ids)
	c.Join(c.now, c.request, c.room, func(j Joined, err error) {
		if c.err = err; j.MemberID != "" {
			c.joined, c.request.ID = j, j.MemberID
		}
	})
	c.save()
	return c.err
}

// sync assigns each member its own client id, if it leads.
func (c *client) sync() error {
	parts := map[string][]byte{}
	for _, m := range c.joined.Members {
		parts[m.ID] = []byte(m.ClientID)
	}
	return c.syncWith(parts)
}

func (c *client) syncWith(parts map[string][]byte) error {
	c.err = errParked
	c.Sync(c.now, Sync{Identity: c.request.Identity, Generation: c.joined.Generation, Assignments: parts}, c.room, func(s Synced, err error) {
		c.part, c.err = s.Assignment, err
	})
	c.save()
	return c.err
}

func (c *client) heartbeat() error {
	return c.Heartbeat(c.now, c.request.Identity, c.joined.Generation)
}

func (c *client) commit() error { return c.MayCommit(c.now, c.request.Identity, c.joined.Generation) }

func (c *client) leave(reason string) error {
	defer c.save()
	return c.Leave(c.now, c.request.Identity, reason)
}

// settle takes clients through one round.
func (s *stage) settle(clients ...*client) {
	s.Helper()
	for _, c := range clients {
		_ = c.join()
	}
	s.pass(time.Second)
	for _, c := range clients {
		s.is("joining", c.err, nil)
		_ = c.sync()
	}
	for _, c := range clients {
		s.is("syncing", c.err, nil)
	}
}

// beat lets time pass while some clients keep their sessions.
func (s *stage) beat(d time.Duration, clients ...*client) {
	for range d / (5 * time.Second) {
		s.pass(5 * time.Second)
		for _, c := range clients {
			_ = c.heartbeat()
		}
	}
}

func pair(t *testing.T) (s *stage, leader, follower *client) {
	s = newStage(t)
	leader, follower = s.client("a"), s.client("b")
	s.settle(leader, follower)
	return s, leader, follower
}

func TestMembersThatStartTogetherNeedOneRound(t *testing.T) {
	s := newStage(t)
	var fleet []*client
	for i := range 5 {
		fleet = append(fleet, s.client(fmt.Sprint(i)))
		s.is("joining", fleet[i].join(), errParked)
		s.pass(400 * time.Millisecond)
	}
	s.pass(100 * time.Millisecond)
	s.stands("CompletingRebalance 1 with 5")
	s.shows("members told", []int{len(fleet[0].joined.Members), len(fleet[1].joined.Members)}, "[5 0]")
	s.is("a follower's sync", fleet[1].sync(), errParked)
	s.is("heartbeat", fleet[2].heartbeat(), nil)
	s.is("commit", fleet[2].commit(), ErrRebalancing)
	s.is("the leader's sync", fleet[0].syncWith(map[string][]byte{fleet[1].request.ID: []byte("all")}), nil)
	s.is("a late sync", fleet[2].sync(), nil)
	s.shows("parts", fmt.Sprintf("%q %q", fleet[1].part, fleet[2].part), `"all" ""`)
}

func TestPromisedIDLastsOneSession(t *testing.T) {
	s := newStage(t)
	prompt, tardy := s.client("a"), s.client("b")
	for _, c := range []*client{prompt, tardy} {
		c.request.TwoSteps = true
		s.is("first step", c.join(), ErrIDRequired)
	}
	s.stands("Empty 0 with 0")
	s.settle(prompt)
	s.beat(session, prompt)
	s.is("second step", tardy.join(), ErrUnknownMember)
	s.stands("Stable 1 with 1")
}

func TestRefusedJoinChangesNothing(t *testing.T) {
	for name, refused := range map[string]struct {
		change func(*client)
		want   error
	}{
		"short session":      {func(c *client) { c.request.SessionTimeout = MinSessionTimeout - 1 }, ErrSessionTimeout},
		"long session":       {func(c *client) { c.request.SessionTimeout = MaxSessionTimeout + 1 }, ErrSessionTimeout},
		"other type":         {func(c *client) { c.request.ProtocolType = "connect" }, ErrInconsistent},
		"no assignor":        {func(c *client) { c.request.Protocols = nil }, ErrInconsistent},
		"other assignor":     {func(c *client) { c.request.Protocols[0].Name = "sticky" }, ErrInconsistent},
		"many assignors":     {func(c *client) { c.request.Protocols = slices.Repeat(c.request.Protocols, 17) }, ErrMalformed},
		"binary instance":    {func(c *client) { c.request.InstanceID = "\xff" }, ErrMalformed},
		"unknown id":         {func(c *client) { c.request.ID = "me" }, ErrUnknownMember},
		"large subscription": {func(c *client) { c.request.Protocols[0].Metadata = make([]byte, MaxSize) }, ErrFull},
		"no memory":          {func(c *client) { c.full = true }, ErrNoRoom},
	} {
		t.Run(name, func(t *testing.T) {
			s, _, _ := pair(t)
			c := s.client("c")
			refused.change(c)
			s.is("joining", c.join(), refused.want)
			s.stands("Stable 1 with 2")
		})
	}
}

func TestPromisedIDsCountAsMembers(t *testing.T) {
	s := newStage(t)
	ask := func() *client {
		c := s.client("c")
		c.request.TwoSteps = true
		_ = c.join()
		return c
	}
	first := ask()
	for range MaxMembers - 1 {
		s.is("below the limit", ask().err, ErrIDRequired)
	}
	s.is("at the limit", ask().err, ErrFull)
	s.is("with its promise", first.join(), errParked)
}

func TestAssignmentWithoutRoomReleasesThoseWhoWait(t *testing.T) {
	s, leader, follower := pair(t)
	_, _ = leader.join(), follower.join()
	s.is("follower", follower.sync(), errParked)
	s.is("leader", leader.syncWith(map[string][]byte{follower.request.ID: make([]byte, MaxSize)}), ErrFull)
	s.is("follower", follower.err, ErrRebalancing)
}

func TestAssignorIsTheMostPreferredOfThoseThatAllHave(t *testing.T) {
	s := newStage(t)
	s.settle(s.client("a", "range", "sticky"), s.client("b", "own", "sticky", "range"), s.client("c", "own", "sticky", "range"))
	s.shows("assignor", s.Header().Protocol, "sticky")
}

func TestWhichRejoinsCauseARound(t *testing.T) {
	s, leader, follower := pair(t)
	s.is("an unchanged follower", follower.join(), nil)
	s.stands("Stable 1 with 2")

	// A cooperative member that has given up a partition says so in its metadata.
	follower.request.Protocols = []Protocol{{"range", append(subscription("orders"), 1)}}
	s.is("a changed follower", follower.join(), errParked)
	s.is("heartbeat", leader.heartbeat(), ErrRebalancing)
	s.is("sync", leader.sync(), ErrRebalancing)
	s.is("commit", leader.commit(), nil)
	stale := *leader
	s.is("the last to join", leader.join(), nil)
	s.is("a leader that has lost its answer", leader.join(), nil)
	s.stands("CompletingRebalance 2 with 2")
	s.is("sync", leader.sync(), nil)
	for _, err := range []error{stale.heartbeat(), stale.sync(), stale.commit()} {
		s.is("the last generation", err, ErrIllegalGeneration)
	}
	s.is("an unchanged leader", leader.join(), errParked)
}

func TestOnlyAnEmptyGroupTakesCommitsFromOutside(t *testing.T) {
	s, a, b := pair(t)
	s.is("with members", s.MayCommit(s.now, Identity{}, -1), ErrUnknownMember)
	s.is("leaving", errors.Join(a.leave(""), b.leave("")), nil)
	s.stands("Empty 2 with 0")
	s.is("without", s.MayCommit(s.now, Identity{}, -1), nil)
	s.is("a former member", a.commit(), ErrUnknownMember)
}

func TestMemberThatMissesARoundIsDropped(t *testing.T) {
	s, leader, follower := pair(t)
	s.is("joining", leader.join(), errParked)
	s.beat(pollLimit-5*time.Second, follower)
	s.is("parked beyond its session", leader.err, errParked)
	s.pass(5 * time.Second)
	s.is("at the rebalance timeout", leader.err, nil)
	s.is("the other", follower.heartbeat(), ErrUnknownMember)
	s.shows("it looks slow", s.Departures()[0].LooksSlow(), "true")
}

func TestLeaderThatNeverAssignsIsDropped(t *testing.T) {
	s, leader, follower := pair(t)
	_, _ = leader.join(), follower.join()
	s.is("syncing", follower.sync(), errParked)
	s.beat(pollLimit, leader)
	s.is("the follower", follower.err, ErrRebalancing)
	s.settle(follower)
	s.stands("Stable 3 with 1")
}

func TestStaticMemberComesBackWithoutARound(t *testing.T) {
	for _, maySkip := range []bool{true, false} {
		s := newStage(t)
		old, next := s.static("old", "pod"), s.static("next", "pod")
		s.settle(old, s.client("b"))
		next.request.MaySkip, next.request.TwoSteps = maySkip, true
		s.is("joining", next.join(), nil)
		s.shows("told that it leads, and to skip", []bool{next.joined.Leader == next.request.ID, next.joined.SkipAssignment}, fmt.Sprint([]bool{maySkip, maySkip}))
		s.is("syncing", next.sync(), nil)
		s.shows("its part", string(next.part), "old")
		s.failOver()
		s.stands("Stable 1 with 2")
		for _, err := range []error{old.heartbeat(), old.commit(), old.sync(), old.join(), old.leave("")} {
			s.is("the old process", err, ErrFenced)
		}
		s.is("removed by an operator", s.Leave(s.now, Identity{InstanceID: "pod"}, ""), nil)
		s.stands("PreparingRebalance 1 with 1")
	}
}

func TestStaticMemberWithOtherTopicsCausesARound(t *testing.T) {
	s := newStage(t)
	s.settle(s.static("old", "pod"))
	next := s.static("next", "pod")
	next.request.Protocols[0].Metadata = subscription("orders", "refunds")
	s.settle(next)
	s.stands("Stable 2 with 1")
}

func TestStaticMemberKeepsItsPlaceThroughARoundThatItMisses(t *testing.T) {
	s := newStage(t)
	away, present := s.static("away", "pod"), s.client("present")
	away.request.SessionTimeout = 20 * time.Minute
	s.settle(away, present)
	present.request.Protocols = []Protocol{{"range", subscription("refunds")}}
	_ = present.join()
	s.pass(pollLimit)
	s.stands("CompletingRebalance 2 with 2")
	s.shows("leader", present.joined.Leader, present.request.ID)
	s.is("syncing", present.sync(), nil)
	s.is("its commit", away.commit(), ErrIllegalGeneration)
	s.beat(pollLimit+time.Minute, present)
	s.stands("Stable 2 with 2")
}

func TestPausedGroupHasNoPartitions(t *testing.T) {
	s, a, b := pair(t)
	s.SetPaused(s.now, true)
	s.is("heartbeat", a.heartbeat(), ErrRebalancing)
	s.settle(a, b)
	var part kmsg.ConsumerMemberAssignment
	s.is("decoding", part.ReadFrom(b.part), nil)
	s.shows("topics", len(part.Topics), "0")
	s.SetPaused(s.now, false)
	s.settle(a, b)
	s.shows("resumed", string(b.part), "b")
}

func TestWhichDeparturesLookLikeSlowPolls(t *testing.T) {
	comeBack := func(c *client) {
		c.request.ID = ""
		_ = c.join()
	}
	restart := func(c *client) {
		c.request.Address = "c:2"
		comeBack(c)
	}
	for name, story := range map[string]struct {
		instance string
		stays    time.Duration
		goes     func(*client)
		want     string
	}{
		"Java":               {"", pollLimit, func(c *client) { _ = c.leave("consumer poll timeout has expired.") }, "true"},
		"librdkafka":         {"", pollLimit, func(c *client) { _ = c.leave(""); comeBack(c) }, "true"},
		"static":             {"pod", pollLimit, comeBack, "true"},
		"static and expired": {"pod", pollLimit, func(c *client) { c.pass(time.Minute); comeBack(c) }, "true"},
		"too soon":           {"", time.Minute, func(c *client) { _ = c.leave(""); comeBack(c) }, "false"},
		"another reason":     {"", pollLimit, func(c *client) { _ = c.leave("the consumer unsubscribed from all topics"); comeBack(c) }, "false"},
		"restart":            {"", pollLimit, func(c *client) { _ = c.leave(""); restart(c) }, "false"},
		"static restart":     {"pod", pollLimit, restart, "false"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			c := s.static("c", story.instance)
			s.settle(c)
			s.beat(story.stays, c)
			story.goes(c)
			s.shows("looks slow", s.Departures()[0].LooksSlow(), story.want)
		})
	}
}
