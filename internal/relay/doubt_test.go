package relay

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

// inDoubt returns a client of b whose request a has taken and not answered.
func (r *rig) inDoubt(c call) *user {
	r.a.set(func() { r.a.mute = true })
	u := r.connect(r.b)
	u.ask(c)
	r.a.mustHaveTaken(c.body)
	return u
}

// batch has an id in its header and on its first entry.
func batch(secondProperties string) call {
	c := send("").with("m", "true")
	body := message.AppendBatchEntry(nil, &message.Message{Properties: message.Properties(c.fields["i"])})
	c.body = string(message.AppendBatchEntry(body, &message.Message{Properties: message.Properties(secondProperties)}))
	return c
}

func TestARequestInDoubtIsRepeatedOnlyIfThatIsHarmless(t *testing.T) {
	for repeated, calls := range map[bool][]call{
		true: {
			batch("UNIQ_KEY\x01A2\x02"), send("with an id"), plain(wire.EndTransaction, "outcome"), plain(wire.LockQueues, "lock"), plain(wire.GetMaxOffset, "question"),
			{wire.Header{Code: wire.SendMessage}, "long names", map[string]string{"topic": "orders", "properties": "UNIQ_KEY\x01A1\x02"}},
		},
		false: {
			batch(""), send("without an id").with("i", "TAGS\x01a\x02"), send("retry").with("b", "%RETRY%readers"), plain(wire.SendBack, "back"),
			plain(wire.UpdateConsumerOffset, "commit"), plain(wire.DeleteTopicInBroker, "delete"), plain(999, "unknown"),
		},
	} {
		for _, c := range calls {
			for _, winner := range []int{1, 2} {
				t.Run(fmt.Sprint(c.body, " to ", winner), func(t *testing.T) {
					inRig(t, func(r *rig) {
						u, next := r.inDoubt(c), r.members()[winner]
						r.a.stop()
						r.elect(next, r.b, r.c)
						if repeated {
							u.expect(wire.Success, 0)
							next.mustHaveTaken(c.body)
						} else {
							u.expectHangUp()
							next.mustHaveTaken()
						}
					})
				})
			}
		}
	}
}

func TestARepeatedChangeIsNeverSaidToHaveFailed(t *testing.T) {
	for name, outcome := range map[string]func(*rig){
		"another member refuses it": func(r *rig) { r.elect(r.c, r.b, r.c) },
		"this member refuses it":    func(r *rig) { r.elect(r.b, r.b, r.c) },
		"no leader comes":           func(r *rig) { r.b.see(cluster.Following, nil) },
		"this member stands in":     func(r *rig) { r.b.see(cluster.StandingIn, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				u := r.inDoubt(send("perhaps stored"))
				r.b.set(func() { r.b.refusing = true })
				r.c.set(func() { r.c.refusing = true })
				outcome(r)
				u.expectHangUp()
			})
		})
	}
}

func TestASendIsNotRepeatedToTheLeaderThatHadIt(t *testing.T) {
	inRig(t, func(r *rig) {
		u := r.inDoubt(send("perhaps stored"))
		r.a.cutStreams()
		u.expectHangUp()
		r.a.mustHaveTaken("perhaps stored")
	})
}

func TestACommitThatNobodyAwaitsCostsNoConnection(t *testing.T) {
	inRig(t, func(r *rig) {
		u := r.inDoubt(call{Header: wire.Header{Code: wire.UpdateConsumerOffset, Version: 317}, body: "commit"})
		r.elect(r.c, r.b, r.c)
		time.Sleep(time.Second)
		u.ask(send("next"))
		u.expect(wire.Success, 0)
		r.c.mustHaveTaken("next")
	})
}

func TestAFrozenLeaderHoldsNothingOnceTheViewMovesOn(t *testing.T) {
	inRig(t, func(r *rig) {
		u := r.connect(r.b)
		u.ask(longPull())
		r.a.freeze()
		u.ask(send("first"), send("second"))
		time.Sleep(time.Second)
		r.elect(r.c, r.b, r.c)
		u.ask(send("third"))
		if mark := u.expect(wire.Success, lastReplies).Field("repeated"); string(mark) != fmt.Sprint(int64(wire.FlagRepeated)) {
			t.Error("the pull is repeated without its mark, so it would wait or commit again")
		}
		for range 3 {
			u.expect(wire.Success, 0)
		}
		r.c.mustHaveTaken("pull", "first", "second", "third")

		// What is left in the old link must not surface in a later reign.
		r.elect(r.a, r.members()...)
		r.a.thaw()
		r.a.mustHaveTaken("pull", "first")
	})
}

// Requests that may never be repeated stream in while the lead moves, and the
// members learn of each move in any order.
func TestHandOversLoseAndRepeatNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			runRig(t, func(r *rig) {
				u, leader := r.connect(rapid.SampledFrom(r.members()).Draw(t, "member")), r.a
				var asked, taken []string
				awaited := 0
				askSome := func() {
					for range rapid.IntRange(0, 3).Draw(t, "requests") {
						c := plain(wire.SendBack, fmt.Sprint(len(asked)))
						if asked = append(asked, c.body); rapid.Bool().Draw(t, "one-way") {
							c = c.oneWay()
						} else {
							awaited++
						}
						r.must(u.write(c))
					}
					time.Sleep(time.Duration(rapid.IntRange(0, 1).Draw(t, "pause")) * 30 * time.Millisecond)
				}
				for range rapid.IntRange(1, 4).Draw(t, "hand-overs") {
					askSome()
					leader.see(cluster.Yielding, leader)
					askSome()
					taken = append(taken, leader.took()...)
					leader.set(func() { leader.handled = nil })
					next := rapid.SampledFrom(r.members()).Draw(t, "next")
					if next != leader {
						r.term++
					}
					for _, m := range rapid.Permutation(r.members()).Draw(t, "order") {
						m.see(map[bool]cluster.Role{true: cluster.Leading, false: cluster.Following}[m == next], next)
						askSome()
					}
					leader = next
				}
				time.Sleep(time.Second)
				for range awaited {
					u.expect(wire.Success, 0)
				}
				if taken = append(taken, leader.took()...); !slices.Equal(taken, asked) {
					t.Fatalf("the leaders took %v of %v", taken, asked)
				}
			})
		})
	})
}

func TestALinkOfAnotherVersionIsRefusedWithTheCause(t *testing.T) {
	inRig(t, func(r *rig) {
		stream, err := r.b.Dial(t.Context(), r.a.self, Service)
		r.must(err)
		defer stream.Close()
		u := &user{rig: r, conn: stream}
		u.ask(call{Header: wire.Header{Code: codeHello, Version: linkVersion + 1}}, send("unwelcome"))
		u.expect(wire.ServiceNotAvailable, 0)
		u.expect(codeElsewhere, 0)
		synctest.Wait()
		r.a.mustHaveTaken()
	})
}

// FuzzLink holds for any frame that a link carries it unchanged, or not at all.
func FuzzLink(f *testing.F) {
	address := netip.MustParseAddrPort("[::1]:10911")
	f.Add(hello{address, address, address, reign{1, 2}}.append(nil))
	f.Add(send("body").encode())
	f.Fuzz(func(t *testing.T, input []byte) {
		var frame wire.Frame
		if frame.Decode(slices.Clone(input)) != nil {
			return
		}
		if h, err := parseHello(&frame); err == nil {
			if again, err := parseHello(unpack(h.append(nil))); again != h || err != nil {
				t.Fatalf("%+v comes back as %+v with %v", h, again, err)
			}
		}
		size, fits := packedSize(&frame)
		if !fits {
			return
		}
		packed := pack(&frame, size, 1, frame.Flags)
		got := unpack(packed)
		if len(packed) != size || got.Code != frame.Code || !slices.Equal(got.Body, frame.Body) || len(got.Fields)+len(frame.Fields) > 0 && !reflect.DeepEqual(got.Fields, frame.Fields) {
			t.Fatalf("%+v of %d bytes comes back as %+v of %d", frame, size, got, len(packed))
		}
	})
}
