package rebalance_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	. "github.com/apogeemq/apogee/internal/rebalance"
)

const partitions = 4

// world has clients that do anything in any order, and remembers what they were told.
type world struct {
	*stage
	clients []*client
	// leaders are by generation, and owners by generation and partition.
	leaders map[int32]string
	owners  map[[2]int32]string
	newest  int32
	// gone are the member ids that have been in a generation, and were then seen not to be in the group.
	known, gone map[string]bool
	open        int
}

// place is what a static member's successor takes over.
func place(c *client) string {
	if c.request.InstanceID != "" {
		return c.request.InstanceID
	}
	return c.request.ID
}

// once counts a request as open until it is answered, which may happen only once.
func (w *world) once() (answered func()) {
	w.open++
	done := false
	return func() {
		if done {
			w.Fatalf("a request was answered twice")
		}
		done = true
		w.open--
	}
}

func (w *world) join(c *client) {
	w.ids++
	c.request.FreshID = fmt.Sprint(c.request.ClientID, "-", w.ids)
	answered := w.once()
	w.Join(w.now, c.request, w.room, func(j Joined, err error) {
		answered()
		switch {
		case errors.Is(err, ErrIDRequired):
			c.request.ID = j.MemberID
		case errors.Is(err, ErrUnknownMember):
			c.request.ID = ""
		case err == nil:
			c.joined, c.request.ID, w.known[j.MemberID] = j, j.MemberID, true
			if j.Generation < w.newest {
				w.Fatalf("generation %d after %d", j.Generation, w.newest)
			}
			if w.newest = j.Generation; j.Members != nil {
				w.onlyOne("leads", w.leaders[j.Generation], place(c))
				w.leaders[j.Generation] = place(c)
			}
		}
	})
}

func (w *world) onlyOne(what, former, now string) {
	if former != "" && former != now {
		w.Fatalf("%s %s in the generation in which %s does", now, what, former)
	}
}

// sync deals the partitions out from a member of the test's choice, so that two assignments in a generation would differ.
func (w *world) sync(c *client, shift int) {
	parts, members := map[string][]byte{}, c.joined.Members
	for p := 0; p < partitions && len(members) > 0; p++ {
		id := members[(p+shift)%len(members)].ID
		parts[id] = append(parts[id], byte(p))
	}
	answered, generation, owner := w.once(), c.joined.Generation, place(c)
	w.Sync(w.now, Sync{Identity: c.request.Identity, Generation: generation, Assignments: parts}, w.room, func(s Synced, _ error) {
		answered()
		for _, p := range s.Assignment {
			key := [2]int32{generation, int32(p)}
			w.onlyOne("has a partition", w.owners[key], owner)
			w.owners[key] = owner
		}
	})
}

func (w *world) check() {
	w.save()
	members := w.Members()
	for id := range w.known {
		isMember := slices.ContainsFunc(members, func(m Member) bool { return m.ID == id })
		if _, isSaved := w.rows[id]; isMember != isSaved || isMember && w.gone[id] {
			w.Fatalf("%s: member %v, saved %v, had gone %v", id, isMember, isSaved, w.gone[id])
		}
		w.gone[id] = !isMember
	}
	if w.Size() > 0 && w.Due().IsZero() {
		w.Fatalf("nothing is due in a group that holds something")
	}
}

func TestGenerationsAreExclusiveAndNobodyWaitsForEver(t *testing.T) {
	commits := 0
	rapid.Check(t, func(t *rapid.T) {
		w := &world{stage: newStage(t), leaders: map[int32]string{}, owners: map[[2]int32]string{}, known: map[string]bool{}, gone: map[string]bool{}}
		w.clients = []*client{w.client("a", "range", "sticky"), w.client("b", "sticky", "range"), w.client("c"), w.static("d", "pod"), w.static("e", "pod")}
		w.clients[0].request.TwoSteps, w.clients[2].request.RebalanceTimeout, w.clients[3].request.SessionTimeout = true, time.Second, 20*time.Minute
		for range 150 {
			c := w.clients[rapid.IntRange(0, len(w.clients)-1).Draw(t, "client")]
			switch step := rapid.IntRange(0, 15).Draw(t, "step"); step {
			case 0, 1, 2:
				w.join(c)
			case 3, 4, 5:
				w.sync(c, step)
			case 6, 7:
				if c.commit() == nil {
					commits++
					if c.joined.Generation != w.newest || w.gone[c.request.ID] {
						t.Fatalf("%s of generation %d commits in %d", c.request.ID, c.joined.Generation, w.newest)
					}
				}
			case 8:
				_ = c.heartbeat()
			case 9:
				_ = c.leave("")
			case 10:
				c.request.ID = ""
			case 11:
				c.request.Protocols = slices.Clone(c.request.Protocols)
				c.request.Protocols[0].Metadata = subscription(rapid.SampledFrom([]string{"orders", "refunds"}).Draw(t, "topic"))
			case 12:
				w.failOver()
			case 13:
				for _, each := range w.clients[:4] {
					w.join(each)
				}
				w.pass(time.Second)
			default:
				w.pass(rapid.SampledFrom([]time.Duration{time.Second, 30 * time.Second, 6 * time.Minute}).Draw(t, "time"))
			}
			w.check()
		}
		w.pass(pollLimit)
		w.shows("requests still open after the longest rebalance timeout", w.open, "0")
		w.pass(2 * time.Hour)
		w.shows("left over", fmt.Sprint(w.Header().State, w.Size(), len(w.rows), w.Due().IsZero()), "Empty0 0 true")
	})
	if commits == 0 {
		t.Fatal("no commit was ever accepted")
	}
}
