package client_test

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apogeemq/apogee/client"
)

func always(outcome client.Outcome) client.Checker {
	return func(context.Context, *client.Delivery) (client.Outcome, error) { return outcome, nil }
}

func (s *scene) transact(c *host, body string, outcome client.Outcome) client.Receipt {
	s.Helper()
	var failure error
	if outcome != client.Commit {
		failure = errHandler
	}
	r, got, err := c.SendTransaction(s.Context(), note(body), func(context.Context, client.Receipt) (client.Outcome, error) { return outcome, failure })
	s.failsWith(err, failure)
	s.equal(got, outcome)
	return r
}

func TestTransactionsFollowTheExecutorOrElseTheChecker(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		var asked sync.Map
		c := s.connect(client.WithProducerGroup("shop"), client.WithChecker(func(_ context.Context, d *client.Delivery) (client.Outcome, error) {
			_, again := asked.LoadOrStore(string(d.Body), d.ID)
			switch body := string(d.Body); {
			case body == "panics" && !again:
				panic("the checker is broken")
			case body == "fails" && !again:
				return client.Rollback, errHandler
			case body == "no":
				return client.Rollback, nil
			}
			return client.Commit, nil
		}))
		s.transact(c, "committed", client.Commit)
		s.transact(c, "rolled back", client.Rollback)
		ids := map[string]any{}
		for _, body := range []string{"yes", "no", "panics", "fails"} {
			ids[body] = s.transact(c, body, client.Unknown).ID
		}
		s.equal(bodiesOf(s.stored(sceneTopic)), "[committed]")
		time.Sleep(3 * time.Minute)
		s.equal(sorted(bodiesOf(s.stored(sceneTopic))), "[committed fails panics yes]")
		for body, id := range asked.Range {
			s.equal(id, ids[body.(string)])
		}
	})
}

func TestACommitThatFailedIsLeftToTheChecker(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		c := s.connect(client.WithProducerGroup("shop"), client.WithChecker(func(_ context.Context, d *client.Delivery) (client.Outcome, error) {
			return map[string]client.Outcome{"took effect": client.Commit, "did not": client.Rollback}[string(d.Body)], nil
		}))
		for _, body := range []string{"took effect", "did not"} {
			_, outcome, err := c.SendTransaction(s.Context(), note(body), func(context.Context, client.Receipt) (client.Outcome, error) {
				return client.Commit, errHandler
			})
			s.failsWith(err, errHandler)
			s.equal(outcome, client.Unknown)
		}
		time.Sleep(3 * time.Minute)
		s.equal(bodiesOf(s.stored(sceneTopic)), "[took effect]")
	})
}

func TestAnotherProducerOfTheGroupAnswersAfterARestart(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.ok(s.connect(client.WithProducerGroup("shop"), client.WithChecker(always(client.Commit))).Connect(s.Context(), sceneTopic))
		time.Sleep(15 * time.Minute) // Longer than an unused route is otherwise kept.
		gone := s.connect(client.WithProducerGroup("shop"), client.WithChecker(always(client.Rollback)))
		s.transact(gone, "x", client.Unknown)
		s.ok(gone.Close())
		s.broker.Restart()
		time.Sleep(20 * time.Second) // Less than lies between heartbeats.
		s.equal(bodiesOf(s.stored(sceneTopic)), "[x]")
	})
}

func TestTheExecutorDoesNotRunWithoutAStoredMessage(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		c := s.connect(client.WithProducerGroup("shop"), client.WithChecker(always(client.Rollback)))
		s.broker.Stop()
		for c, want := range map[*host]error{s.producer: client.ErrInvalid, c: client.ErrUnavailable} {
			_, outcome, err := c.SendTransaction(s.Context(), note("x"), nil)
			s.failsWith(err, want)
			s.equal(outcome, client.Rollback)
		}
	})
}

func TestRequestsGetTheirOwnReplies(t *testing.T) {
	playScene(t, 4, func(s *scene) {
		server := s.connect()
		server.consume(client.ConsumerConfig{}, func(ctx context.Context, d *client.Delivery) error {
			if !d.IsRequest() {
				s.failsWith(server.Reply(ctx, d, note("x")), client.ErrInvalid)
			} else if string(d.Body) != "ignored" {
				return server.Reply(ctx, d, client.Message{Body: []byte(strings.Repeat(string(d.Body), 5000)), Tag: "echo"})
			}
			return nil
		})
		s.send(1)
		var requesters sync.WaitGroup
		for _, body := range numbered(0, 10) {
			requesters.Go(func() {
				reply, err := s.producer.Request(s.Context(), note(body))
				if s.failsWith(err, nil); err == nil {
					s.equal(reply.Tag+string(reply.Body), "echo"+strings.Repeat(body, 5000))
				}
			})
		}
		requesters.Wait()
		_, err := s.producer.Request(s.Context(), note("ignored"))
		s.failsWith(err, context.DeadlineExceeded)
		s.failsWith(err, client.ErrInDoubt)
	})
}

func TestTraceRecordsHaveEveryField(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		c := s.connect(client.WithTrace(client.DefaultTraceTopic), client.WithNamespace("ns"), client.WithProducerGroup("shop"), client.WithChecker(always(client.Commit)))
		plain, err := c.Send(s.Context(), client.Message{Topic: sceneTopic, Body: []byte("abc"), Tag: "paid", Keys: []string{"k1", "k2"}})
		s.ok(err)
		timed, err := c.Send(s.Context(), client.Message{Topic: sceneTopic, Body: []byte("x"), Delay: time.Hour})
		s.ok(err)
		half := s.transact(c, "x", client.Unknown)
		c.consume(client.ConsumerConfig{Start: client.FromStart(), Timeout: time.Second, MaxRetries: 3}, func(ctx context.Context, d *client.Delivery) error {
			switch time.Sleep(7 * time.Millisecond); {
			case d.ID != plain.ID || d.Retries == 3:
				return nil
			case d.Retries == 0:
				return errors.New("no")
			case d.Retries == 1:
				panic("no")
			}
			<-ctx.Done()
			return ctx.Err()
		})
		time.Sleep(3 * time.Minute)
		s.ok(c.Close())

		// Ids get names, and times, which start in the year 2000, a T.
		names := strings.NewReplacer("\x01", "|", "\x02", "\n", plain.ID, "PLAIN", timed.ID, "TIMED", half.ID, "HALF",
			plain.OffsetID, "plain", timed.OffsetID, "timed", half.OffsetID, "half", s.broker.Addr(), "BROKER")
		var text string
		keys := map[string]bool{}
		for _, d := range s.stored(client.DefaultTraceTopic) {
			text += names.Replace(string(d.Body))
			for _, key := range d.Keys {
				keys[names.Replace(key)] = true
			}
		}
		text = regexp.MustCompile(`\|94668\d{7}\b`).ReplaceAllString(text, "|T")
		for _, request := range regexp.MustCompile(`SubBefore.*\|([0-9A-F]{32})\|PLAIN\|(\d)`).FindAllStringSubmatch(text, -1) {
			text = strings.ReplaceAll(text, request[1], "R"+request[2])
		}
		s.equal(keys, "map[HALF:true PLAIN:true TIMED:true k1:true k2:true]")
		for _, want := range []string{
			"Pub|T|local|shop|orders|PLAIN|paid|k1 k2|BROKER|3|0|0|plain|true",
			"Pub|T|local|shop|orders|TIMED|null|null|BROKER|1|0|3|timed|true",
			"Pub|T|local|shop|orders|HALF|null|null|BROKER|1|0|1|half|true",
			"EndTransaction|T|DefaultRegion|shop|orders|HALF|null|null|BROKER|2|HALF|UNKNOW|false",
			"EndTransaction|T|DefaultRegion|shop|orders|HALF|null|null|BROKER|2|HALF|COMMIT_MESSAGE|true",
			"SubBefore|T|local|billing|R0|PLAIN|0|k1 k2", "SubAfter|R0|PLAIN|7|false|k1 k2|4|T|billing",
			"SubBefore|T|local|billing|R1|PLAIN|1|k1 k2", "SubAfter|R1|PLAIN|7|false|k1 k2|2|T|billing",
			"SubBefore|T|local|billing|R2|PLAIN|2|k1 k2", "SubAfter|R2|PLAIN|1000|false|k1 k2|1|T|billing",
			"SubBefore|T|local|billing|R3|PLAIN|3|k1 k2", "SubAfter|R3|PLAIN|7|true|k1 k2|0|T|billing",
		} {
			if strings.Count(text, want+"\n") != 1 {
				s.Fatalf("want %s once in\n%s", want, text)
			}
		}
	})
}
