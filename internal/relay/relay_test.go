package relay

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

func TestAnyMemberServesThroughTheLeader(t *testing.T) {
	inRig(t, func(r *rig) {
		for _, encoding := range []wire.Encoding{wire.JSON, wire.Binary} {
			for _, m := range r.members() {
				u, request := r.connect(m), send("hello").with("b", "a \"quoted\" \x01 name")
				request.Encoding = encoding
				u.ask(request)
				reply := u.expect(wire.Success, 0)
				if reply.Header != (wire.Header{Encoding: encoding, Opaque: u.opaque}).Reply(wire.Success, "echo") ||
					string(reply.Body) != "hello" || string(reply.Field("topic")) != request.fields["b"] || string(reply.Field("by")) != "1" {
					t.Errorf("through member %d the reply is %+v with %q", m.self.ID, reply.Header, reply.Fields)
				}
				if got := string(reply.Field("remote")); got != u.conn.LocalAddr().String() {
					t.Errorf("the leader takes %s for %s", u.conn.LocalAddr(), got)
				}
				if got := string(reply.Field("reached")); m != r.a && got != m.address.String() {
					t.Errorf("the leader thinks that a client of %s has reached %s", m.address, got)
				}
			}
		}
		r.b.mustHaveTaken()
	})
}

func TestTheBrokersCallsReachTheClientAndAreAnswered(t *testing.T) {
	inRig(t, func(r *rig) {
		u := r.connect(r.b)
		u.ask(send("request"))
		u.expect(wire.Success, 0)
		r.a.sessions[0].conn.Send(func(dst []byte) []byte {
			return append(dst, call{Header: wire.Header{Code: wire.PushReply, Opaque: 1}, body: "question"}.encode()...)
		})
		asked := u.expect(wire.PushReply, 0)
		u.ask(call{Header: asked.Reply(wire.Success, ""), body: "answer to " + string(asked.Body)})
		r.a.mustHaveTaken("request", "answer to question")
	})
}

func TestRequestsWaitForALeader(t *testing.T) {
	for _, winner := range []int{1, 2} {
		inRig(t, func(r *rig) {
			r.b.see(cluster.Following, nil)
			u := r.connect(r.b)
			synctest.Wait()
			u.ask(plain(wire.SendBack, "first").oneWay(), plain(wire.SendBack, "second"))
			time.Sleep(2 * time.Second)
			r.elect(r.members()[winner], r.b, r.c)
			u.expect(wire.Success, 0)
			r.members()[winner].mustHaveTaken("first", "second")
		})
	}
}

func TestALinkWaitsForTheWinnerToTakeOffice(t *testing.T) {
	inRig(t, func(r *rig) {
		r.elect(r.c, r.b)
		u := r.connect(r.b)
		u.ask(send("early"))
		time.Sleep(300 * time.Millisecond)
		r.c.mustHaveTaken()
		r.c.see(cluster.Leading, r.c)
		u.expect(wire.Success, 0)
	})
}

func TestWithoutALeaderRequestsAreRefusedWithTheCause(t *testing.T) {
	inRig(t, func(r *rig) {
		r.b.see(cluster.Following, nil)
		u := r.connect(r.b)
		synctest.Wait()
		u.ask(send("waits"), longPull())
		if remark := u.expect(wire.ServiceNotAvailable, patience).Remark; !strings.Contains(remark, "no leader") {
			t.Errorf("the cause is %q", remark)
		}
		u.expect(wire.ServiceNotAvailable, pullPatience-patience)

		time.Sleep(outage)
		u.ask(send("does not wait"), longPull())
		u.expect(wire.ServiceNotAvailable, 0)
		u.expect(wire.ServiceNotAvailable, 0)
		u.ask(plain(wire.QueryConsumerOffset, "is never refused"))
		u.expectHangUp()

		r.elect(r.a, r.members()...)
		r.a.mustHaveTaken()
	})
}

func TestALeaderThatCannotBeReachedIsNamed(t *testing.T) {
	inRig(t, func(r *rig) {
		r.a.stop()
		u := r.connect(r.b)
		u.ask(send("lost"))
		if remark := u.expect(wire.ServiceNotAvailable, patience).Remark; !strings.Contains(remark, r.a.self.Address) || !strings.Contains(remark, "refused") {
			t.Errorf("the cause is %q", remark)
		}
	})
}

func TestANewLeaderLearnsOfSilentClients(t *testing.T) {
	inRig(t, func(r *rig) {
		for _, m := range r.members() {
			u := r.connect(m)
			u.ask(plain(wire.Heartbeat, "old"), plain(wire.UnregisterClient, "left once"), plain(wire.Heartbeat, "new"), plain(wire.UnregisterClient, "left"))
			for range 4 {
				u.expect(wire.Success, 0)
			}
		}
		r.elect(r.b, r.members()...)
		if got := strings.Join(r.b.took(), ","); strings.Count(got, "new") != 3 || strings.Count(got, "left") != 3 || len(r.b.took()) != 6 {
			t.Errorf("the new leader was told %s", got)
		}
		if len(r.a.sessions) != 0 || len(r.b.sessions) != 3 {
			t.Errorf("the old leader has %d sessions and the new one %d", len(r.a.sessions), len(r.b.sessions))
		}
		for _, u := range r.users { // None gets a second answer.
			u.ask(send("next"))
			if reply := u.expect(wire.Success, 0); string(reply.Body) != "next" {
				t.Errorf("got the reply to %q", reply.Body)
			}
		}
	})
}

func TestHeldPullsAreAskedAgainAfterAHandOver(t *testing.T) {
	inRig(t, func(r *rig) {
		direct, carried := r.connect(r.a), r.connect(r.b)
		direct.ask(longPull())
		carried.ask(longPull())
		r.a.see(cluster.Yielding, r.a)
		direct.expect(wire.PullRetryImmediately, 0)
		carried.expect(wire.PullRetryImmediately, 0)
	})
}

func TestASlaveStandsInForReadsOnly(t *testing.T) {
	inRig(t, func(r *rig) {
		u := r.connect(r.b)
		u.ask(plain(wire.Heartbeat, "beat"), longPull())
		u.expect(wire.Success, 0)
		r.b.see(cluster.StandingIn, nil)
		u.expect(wire.Success, 0)

		u.ask(plain(wire.UpdateConsumerOffset, "commit"), plain(wire.GetConsumerList, "list"), longPull())
		u.expect(wire.Success, 0)
		u.expect(wire.Success, 0)
		for _, change := range []call{send("send"), plain(wire.LockQueues, "lock"), plain(wire.SendBack, "back"), plain(999, "unknown")} {
			u.ask(change)
			if remark := u.expect(wire.ServiceNotAvailable, 0).Remark; !strings.Contains(remark, "master is down") {
				t.Errorf("the cause for %s is %q", change.body, remark)
			}
		}
		r.b.mustHaveTaken("beat", "pull", "commit", "list", "pull")

		r.elect(r.a, r.a, r.b)
		u.expect(wire.PullRetryImmediately, 0)
		u.ask(send("send"))
		u.expect(wire.Success, 0)
	})
}

func TestAStoppingFollowerSeesRequestsThrough(t *testing.T) {
	inRig(t, func(r *rig) {
		u := r.connect(r.b)
		u.ask(longPull())
		r.a.freeze()
		u.ask(send("slow"))
		go r.b.stop()
		u.expect(wire.ServiceNotAvailable, 0)
		time.AfterFunc(time.Second, r.a.thaw)
		u.expect(wire.Success, time.Second)
		u.expectHangUp()
	})
}

func TestOneWayRequestsOutliveTheirClient(t *testing.T) {
	inRig(t, func(r *rig) {
		r.b.see(cluster.Following, nil)
		u := r.connect(r.b)
		synctest.Wait()
		u.ask(send("parting").oneWay())
		u.conn.Close()
		time.Sleep(time.Second)
		r.elect(r.c, r.b, r.c)
		r.c.mustHaveTaken("parting")
	})
}

func TestAClientCannotSpeakTheLinksOwnCodes(t *testing.T) {
	inRig(t, func(r *rig) {
		u := r.connect(r.b)
		for _, code := range []wire.Code{codeHello, codeElsewhere, 1<<16 + wire.SendMessage, -1} {
			u.ask(plain(code, "odd"))
			u.expect(wire.NotSupported, 0)
		}
		r.a.mustHaveTaken()
	})
}

// pipe writes as many requests as the member takes, and returns their number.
func (u *user) pipe(c call, most int) (written int) {
	u.rig.must(u.conn.SetWriteDeadline(time.Now().Add(time.Second)))
	for written < most && u.write(c) == nil {
		written++
	}
	u.rig.must(u.conn.SetWriteDeadline(time.Time{}))
	return written
}

func TestMemoryIsBoundedWhileTheLeaderIsSlow(t *testing.T) {
	const size = 100 << 10
	inRig(t, func(r *rig) {
		r.a.set(func() { r.a.mute = true })
		large := send(strings.Repeat("x", size))
		if written := r.connect(r.b).pipe(large, 1000); written*size > 2*maxCarriedEach {
			t.Errorf("one connection got rid of %d requests", written)
		}
		for range 40 {
			go r.connect(r.b).pipe(large, 1000)
		}
		time.Sleep(time.Second)
		if carried := r.b.relay.carried.Load(); carried < maxCarried || carried > maxCarried+40*size {
			t.Errorf("the member holds %d bytes", carried)
		}

		r.a.set(func() { r.a.mute = false })
		modest := r.connect(r.b)
		modest.ask(send("small"))
		modest.expect(wire.Success, 0)
	})
}

func TestHeldPullsAreBoundedApart(t *testing.T) {
	const size = 1 << 20
	inRig(t, func(r *rig) {
		u := r.connect(r.b)
		u.pipe(longPull().with("subscription", strings.Repeat("x", size)), maxHeldEach/size+1)
		time.Sleep(time.Second)
		u.expect(wire.ServiceNotAvailable, 0)
		u.ask(send("passes"))
		u.expect(wire.Success, 0)
	})
}

func TestLinksCountAgainstTheLimitOnConnections(t *testing.T) {
	inRig(t, func(r *rig) {
		var busy *user
		for range maxConnections/2 - 1 {
			busy = r.connect(r.b)
			busy.ask(send("fits"))
			busy.expect(wire.Success, 0)
		}
		// A request that no link can carry makes a connection known, and gives it none.
		other := r.connect(r.b)
		other.ask(plain(firstLinkCode, ""))
		other.expect(wire.NotSupported, 0)
		late := r.connect(r.b)
		late.ask(send("has no link"))
		if remark := late.expect(wire.ServiceNotAvailable, patience).Remark; !strings.Contains(remark, "open files") {
			t.Errorf("the cause is %q", remark)
		}
		busy.conn.Close()
		synctest.Wait()
		late.ask(send("has one now"))
		if reply, err := late.read(); err != nil || reply.Code != wire.Success {
			t.Errorf("got %+v and %v", reply.Header, err)
		}
	})
}

func TestAClientThatDoesNotReadHoldsUpOnlyItself(t *testing.T) {
	const requests, size = 200, 256 << 10
	inRig(t, func(r *rig) {
		slow := r.connect(r.b)
		slow.pipe(send("large").with("padding", "262144"), requests)
		if made := len(r.a.took()); made*size > 4<<20 {
			t.Errorf("the leader has made %d replies that nobody takes", made)
		}
		other := r.connect(r.b)
		other.ask(send("small"))
		other.expect(wire.Success, 0)
		for range requests {
			slow.expect(wire.Success, 0)
		}
	})
}

type idleSession struct{}

func (idleSession) Handle(*wire.Frame) {}
func (idleSession) Stop()              {}
func (idleSession) Close()             {}

// BenchmarkLeading is what the relay adds to each request on the leader.
func BenchmarkLeading(b *testing.B) {
	r := &Relay{open: func(*transport.Conn) transport.Session { return idleSession{} }}
	r.steer(&cluster.View{Role: cluster.Leading})
	session, f := r.OpenClient(new(transport.Conn)), &wire.Frame{Header: wire.Header{Code: wire.SendMessageV2}}
	b.ReportAllocs()
	for b.Loop() {
		session.Handle(f)
	}
}
