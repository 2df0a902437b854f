package client_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/wire"
)

func TestFailuresAreDefiniteOrInDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		replies  []wire.Code
		want     error
		inDoubt  bool
		attempts int
	}{
		"illegal":                 {[]wire.Code{wire.MessageIllegal}, client.ErrInvalid, false, 1},
		"forbidden":               {slices.Repeat([]wire.Code{wire.NoPermission}, 9), client.ErrForbidden, false, 3},
		"stored but not synced":   {[]wire.Code{wire.FlushDiskTimeout}, client.ErrInDoubt, true, 1},
		"an exception":            {slices.Repeat([]wire.Code{wire.SystemError}, 9), client.ErrInDoubt, true, 3},
		"lost and then refused":   {[]wire.Code{hangUp, wire.MessageIllegal}, client.ErrInvalid, true, 2},
		"busy for ever":           {slices.Repeat([]wire.Code{wire.SystemBusy}, 99), context.DeadlineExceeded, false, 0},
		"never answered":          {slices.Repeat([]wire.Code{ignore}, 9), context.DeadlineExceeded, true, 0},
		"busy, lost, then stored": {[]wire.Code{wire.ServiceNotAvailable, wire.GoAway, hangUp, ignore}, nil, false, 5},
	} {
		t.Run(name, func(t *testing.T) {
			playStage(t, func(s *stage) {
				a := s.actor()
				s.route(part{name: "a", master: a})
				a.answerSends(c.replies...)
				m := note("x")
				m.Properties = map[string]string{"a": "1", "b": "2", "c": "3"}
				s.within(10300*time.Millisecond, func() {
					r, err := s.client().Send(s.Context(), m)
					s.failsWith(err, c.want)
					s.equal(errors.Is(err, client.ErrInDoubt), c.inDoubt)
					for _, attempt := range s.seen() {
						s.equal([]string{attempt.id, attempt.body, attempt.properties}, []string{r.ID, "x", s.seen()[0].properties})
					}
				})
				if c.attempts > 0 {
					s.equal(len(s.seen()), c.attempts)
				}
			})
		})
	}
}

func TestAServerThatWasNeverReachedIsADefiniteFailure(t *testing.T) {
	playStage(t, func(s *stage) {
		names, a := s.actor(), s.actor()
		s.route(part{name: "a", master: a})
		a.kill()
		for _, kill := range []func(){func() {}, func() { names.answer(ignore) }, names.kill} {
			kill()
			_, err := s.client().Send(s.Context(), note("x"))
			s.failsWith(err, client.ErrUnavailable)
			s.failsWith(err, context.DeadlineExceeded)
			s.equal(errors.Is(err, client.ErrInDoubt), false)
		}
	})
}

func TestTheCallersContextAndMaxAttemptsBoundRetries(t *testing.T) {
	playStage(t, func(s *stage) {
		a := s.actor()
		s.route(part{name: "a", master: a})
		a.answerSends(wire.SystemBusy, ignore)
		_, err := s.client(client.WithMaxAttempts(1)).Send(s.Context(), note("x"))
		s.failsWith(err, client.ErrUnavailable)

		c := s.client()
		ctx, cancel := context.WithCancel(s.Context())
		time.AfterFunc(time.Second, cancel)
		s.within(time.Second, func() { _, err = c.Send(ctx, note("x")) })
		s.failsWith(err, context.Canceled)
		s.failsWith(err, client.ErrInDoubt)

		a.answer(wire.ServiceNotAvailable)
		time.AfterFunc(time.Minute, func() { a.answer(wire.Success) })
		ctx, cancel = context.WithTimeout(s.Context(), time.Hour)
		defer cancel()
		_, err = c.Send(ctx, note("x"))
		s.ok(err)
	})
}

func TestSendsResumeSoonAfterAnElection(t *testing.T) {
	const election = 2 * time.Second
	for name, fault := range map[string]func(*actor){
		"killed":  (*actor).kill,
		"frozen":  func(a *actor) { a.answer(ignore) },
		"stopped": func(a *actor) { a.answer(wire.ServiceNotAvailable) },
		"deposed and unaware": func(a *actor) {
			stale := a.stage.routeBody()
			a.answerSends(slices.Repeat([]wire.Code{ignore}, 99)...)
			a.stage.change(func() { a.route = stale })
		},
	} {
		t.Run(name, func(t *testing.T) {
			playStage(t, func(s *stage) {
				old, next, third := s.actor(), s.actor(), s.actor()
				s.route(part{name: "a", master: old})
				c := s.client()
				s.mustSend(c, note("before"))

				fault(old)
				next.answer(wire.SystemError)
				third.answer(wire.SystemError)
				time.AfterFunc(election, func() {
					s.route(part{name: "a", master: next})
					next.answer(wire.Success)
					third.answer(wire.Success)
				})
				s.within(election+700*time.Millisecond, func() { s.mustSend(c, keyed("k", "after")) })
				sends := s.seen()
				s.equal(sends[len(sends)-1].by == next, true)
				s.change(func() {
					s.equal(slices.DeleteFunc(next.codes, func(c wire.Code) bool { return c == wire.GetRoute })[0], wire.Heartbeat)
				})
			})
		})
	}
}

func TestAConnectionThatHasGoneDeadIsReplaced(t *testing.T) {
	playStage(t, func(s *stage) {
		a := s.actor()
		s.route(part{name: "a", master: a})
		c := s.client()
		s.mustSend(c, note("before"))
		deaf := true
		a.follow(func(request *wire.Frame) wire.Code {
			if deaf = deaf && request.Code != wire.Heartbeat; deaf && request.Code != wire.GetRoute {
				return ignore
			}
			return wire.Success
		})
		s.mustSend(c, note("after"))
	})
}

func TestRetriesPreferAnotherBrokerAndLaterSendsAvoidTheFailedOne(t *testing.T) {
	playStage(t, func(s *stage) {
		a, b := s.actor(), s.actor()
		s.route(part{name: "a", master: a}, part{name: "b", master: b})
		c := s.client()
		spread := func() (queues []string) {
			for range 8 {
				queues = append(queues, s.mustSend(c, note("x")))
			}
			return slices.Compact(sorted(queues))
		}
		s.equal(len(spread()), 8)
		a.answerSends(wire.ServiceNotAvailable, wire.ServiceNotAvailable)
		s.equal(slices.ContainsFunc(spread(), func(q string) bool { return q[0] == 'a' }), false)
		s.equal(len(s.seen()), 8+8+1)
		a.answerSends()
		time.Sleep(5 * time.Second)
		s.equal(len(spread()), 8)
	})
}

func TestKeysStayInTheirQueuesWhileAMasterIsDown(t *testing.T) {
	for name, down := range map[string]func(s *stage, b *actor){
		"listed without a master": func(s *stage, b *actor) { s.route(part{name: "a"}, part{name: "b", master: b}) },
		"forgotten":               func(s *stage, b *actor) { s.route(part{name: "b", master: b}) },
	} {
		t.Run(name, func(t *testing.T) {
			playStage(t, func(s *stage) {
				a, b := s.actor(), s.actor()
				s.route(part{name: "a", master: a}, part{name: "b", master: b})
				c, home := s.client(), map[string]string{}
				for key := range 8 {
					home[strconv.Itoa(key)] = s.mustSend(c, keyed(strconv.Itoa(key), "x"))
				}
				a.kill()
				down(s, b)
				time.Sleep(time.Minute)
				check := func(c *client.Client) {
					for key, queue := range home {
						if queue[0] == 'b' {
							s.equal(s.mustSend(c, keyed(key, "x")), queue)
						} else {
							_, err := c.Send(s.Context(), keyed(key, "x"))
							s.failsWith(err, client.ErrUnavailable)
						}
						s.equal(s.mustSend(c, note("x"))[:1], "b")
					}
				}
				check(c)
				s.change(func() { s.order = "a:4;b:4" })
				check(s.client())
			})
		})
	}
}

func TestAsynchronousSendsOfAKeyKeepTheirOrderThroughRetries(t *testing.T) {
	playStage(t, func(s *stage) {
		a := s.actor()
		s.route(part{name: "a", master: a})
		a.answerSends(wire.SystemBusy, 0, hangUp, 0, 0, ignore, 0, wire.ServiceNotAvailable)
		c := s.client()
		var finished []string
		for _, body := range numbered(0, 10) {
			s.ok(c.SendAsync(s.Context(), keyed("k", body), func(_ client.Receipt, err error) {
				s.failsWith(err, nil)
				finished = append(finished, body)
			}))
		}
		queue := s.mustSend(c, keyed("k", "10"))
		s.ok(c.Flush(s.Context()))
		var bodies []string
		for _, send := range s.seen() {
			s.equal(send.queue, queue)
			bodies = append(bodies, send.body)
		}
		s.equal(slices.Compact(bodies), numbered(0, 11))
		s.equal(finished, numbered(0, 10))
	})
}

func TestNothingOvertakesAFailedSendOfItsKey(t *testing.T) {
	playStage(t, func(s *stage) {
		a := s.actor()
		s.route(part{name: "a", master: a})
		a.answerSends(wire.SystemBusy, wire.MessageIllegal)
		c := s.client()
		var errs []error
		for range 2 {
			s.ok(c.SendAsync(s.Context(), keyed("k", "x"), func(_ client.Receipt, err error) { errs = append(errs, err) }))
		}
		impatient, cancel := context.WithTimeout(s.Context(), time.Millisecond)
		defer cancel()
		_, err := c.Send(impatient, keyed("k", "x"))
		s.failsWith(err, context.DeadlineExceeded)
		_, err = c.Send(s.Context(), keyed("k", "x"))
		s.failsWith(err, client.ErrEarlierFailed)
		s.ok(c.Flush(s.Context()))
		s.failsWith(errs[0], client.ErrInvalid)
		s.failsWith(errs[1], client.ErrEarlierFailed)
		s.equal(len(s.seen()), 2)
		s.mustSend(c, keyed("k", "x"))
	})
}

func TestOneGoodNameServerIsEnough(t *testing.T) {
	playStage(t, func(s *stage) {
		dead, frozen, warming, good := s.actor(), s.actor(), s.actor(), s.actor()
		dead.kill()
		frozen.answer(ignore)
		warming.answer(wire.TopicNotExist)
		s.route(part{name: "a", master: good})
		c := s.client()
		for topic := range 8 {
			s.within(200*time.Millisecond, func() { s.mustSend(c, client.Message{Topic: "t" + strconv.Itoa(topic), Body: []byte("x")}) })
		}
	})
}

func TestRoomsArePreferredWhileTheyCanTakeMessages(t *testing.T) {
	playStage(t, func(s *stage) {
		east, north, west := s.actor(), s.actor(), s.actor()
		s.route(part{"a", "east", east}, part{"b", "north", north}, part{"west@c", "", west})
		brokers := func(c *client.Client) (names []string) {
			for range 16 {
				name, _, _ := strings.Cut(s.mustSend(c, note("x")), "/")
				names = append(names, name)
			}
			return slices.Compact(sorted(names))
		}
		in := func(rooms ...string) *client.Client {
			return s.client(client.WithSelector(client.InRooms(client.RoundRobin(), rooms...)))
		}
		s.equal(brokers(in("east", "west")), "[a west@c]")
		s.equal(brokers(in("nowhere")), "[a b west@c]")
		c := in("north")
		s.equal(brokers(c), "[b]")
		north.kill()
		s.equal(brokers(c), "[a west@c]")
	})
}

func TestPendingSendsAreBoundedAndFlushedByClose(t *testing.T) {
	playStage(t, func(s *stage) {
		a := s.actor()
		s.route(part{name: "a", master: a})
		for _, limit := range []struct{ messages, bytes, want int }{{500, 1 << 20, 500}, {500, 4000, 400}} {
			c := s.client(client.WithMaxPending(limit.messages, limit.bytes))
			s.mustSend(c, note("x"))
			a.answer(ignore)
			ctx, cancel := context.WithTimeout(s.Context(), time.Second)
			taken, finished := 0, 0
			for c.SendAsync(ctx, note("0123456789"), func(_ client.Receipt, err error) { s.failsWith(err, nil); finished++ }) == nil {
				taken++
			}
			cancel()
			a.answer(wire.Success)
			s.ok(c.Close())
			s.equal([]int{taken, finished}, []int{limit.want, limit.want})
		}
	})
}

func TestTraceNeverHoldsUpASend(t *testing.T) {
	playStage(t, func(s *stage) {
		a := s.actor()
		s.route(part{name: "a", master: a})
		a.follow(func(request *wire.Frame) wire.Code {
			if string(request.Field("b")) == client.DefaultTraceTopic {
				return ignore
			}
			return wire.Success
		})
		var log strings.Builder
		c := s.client(client.WithTrace(client.DefaultTraceTopic), client.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		s.within(0, func() {
			for range 10_000 {
				s.mustSend(c, note("x"))
			}
		})
		s.within(3*time.Second, func() { s.ok(c.Close()) })
		s.equal(strings.Contains(log.String(), "dropped trace records"), true)
	})
}

func TestARecallThatIsRefusedAfterALostAnswerIsInDoubt(t *testing.T) {
	playStage(t, func(s *stage) {
		a, codes := s.actor(), []wire.Code{hangUp, wire.MessageIllegal, wire.MessageIllegal}
		s.route(part{name: "a", master: a})
		a.follow(func(request *wire.Frame) (code wire.Code) {
			if request.Code == wire.RecallMessage {
				code, codes = codes[0], codes[1:]
			}
			return code
		})
		c, handle := s.client(), wire.RecallHandle{Topic: "orders", Broker: "a", UniqueID: "id"}.String()
		for _, doubt := range []bool{true, false} {
			err := c.Recall(s.Context(), handle)
			s.failsWith(err, client.ErrInvalid)
			s.equal(errors.Is(err, client.ErrInDoubt), doubt)
		}
	})
}
