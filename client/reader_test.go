package client_test

import (
	"bytes"
	"context"
	"io"
	"testing"
	"time"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/wire"
)

func (s *scene) reader(config client.ReaderConfig) *client.Reader {
	if config.Subscriptions == nil {
		config.Subscriptions = allOrders
	}
	r, err := s.producer.NewReader(s.Context(), config)
	s.ok(err)
	return r
}

// readFor returns what comes until the limit or the end, and why it stopped.
func (s *scene) readFor(r *client.Reader, limit time.Duration) (bodies []string, err error) {
	ctx, cancel := context.WithTimeout(s.Context(), limit)
	defer cancel()
	for {
		m, err := r.Read(ctx)
		if err != nil {
			return sorted(bodies), err
		}
		bodies = append(bodies, string(m.Body))
	}
}

func TestReadersStartWhereTheyAreToldAndLeaveNothing(t *testing.T) {
	playScene(t, 4, func(s *scene) {
		listings := func() string {
			topics, groups := s.requestAt(s.broker.NameServer(), wire.GetAllTopics, nil), s.request(wire.GetAllGroups, nil)
			return string(topics.Body) + string(groups.Body)
		}
		s.send(3)
		time.Sleep(time.Second)
		middle, before := s.broker.Now(), listings()
		s.send(3)
		whole := s.reader(client.ReaderConfig{Start: client.FromStart(), StopAtEnd: true})
		readers := map[int]*client.Reader{
			0: s.reader(client.ReaderConfig{Start: client.FromStart()}),
			3: s.reader(client.ReaderConfig{Start: client.FromTime(middle)}),
			6: s.reader(client.ReaderConfig{}),
		}
		s.send(1)
		s.broker.Restart()
		s.send(2)

		bodies, err := s.readFor(whole, time.Minute)
		s.equal(bodies, numbered(0, 6))
		s.failsWith(err, io.EOF)
		for first, r := range readers {
			bodies, err := s.readFor(r, 20*time.Second)
			s.equal(bodies, numbered(first, 9))
			s.failsWith(err, context.DeadlineExceeded)
			s.ok(r.Close())
			_, err = r.Read(s.Context())
			s.failsWith(err, client.ErrClosed)
		}
		s.equal(listings(), before)
	})
}

func TestAReaderEndsPastMessagesThatItsFilterLeavesOut(t *testing.T) {
	playScene(t, 2, func(s *scene) {
		s.send(10)
		r := s.reader(client.ReaderConfig{Subscriptions: []client.Subscription{{Topic: sceneTopic, Tags: "none"}}, Start: client.FromStart(), StopAtEnd: true})
		bodies, err := s.readFor(r, time.Second)
		s.equal(len(bodies), 0)
		s.failsWith(err, io.EOF)
	})
}

func TestAReaderReportsATopicThatItCannotRead(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		_, err := s.producer.NewReader(s.Context(), client.ReaderConfig{Subscriptions: []client.Subscription{{Topic: "typo"}}})
		s.failsWith(err, client.ErrNoTopic)

		r := s.reader(client.ReaderConfig{})
		s.request(wire.UpdateTopic, map[string]string{"topic": sceneTopic, "readQueueNums": "1", "writeQueueNums": "1", "perm": "2"})
		s.send(1)
		_, err = s.readFor(r, time.Minute)
		s.failsWith(err, client.ErrForbidden)
	}, apogeetest.WithoutAutoCreate())
}

func TestAnUnreadableMessageIsNeitherShownNorLost(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		large := bytes.Repeat([]byte("compressed "), 1000)
		s.sendMessage(client.Message{Topic: sceneTopic, Body: large})
		s.equal(s.request(wire.SendMessage, map[string]string{
			"producerGroup": "p", "topic": sceneTopic, "queueId": "0", "sysFlag": "1", "bornTimestamp": "1", "flag": "0",
		}, []byte("no zlib")...).Code, wire.Success)
		s.send(1)

		r := s.reader(client.ReaderConfig{Start: client.FromStart(), StopAtEnd: true})
		bodies, err := s.readFor(r, time.Second)
		s.equal(bodies, []string{string(large)})
		s.failsWith(err, client.ErrUnreadable)
		bodies, _ = s.readFor(r, time.Second)
		s.equal(bodies, numbered(0, 1))

		p := s.poller(client.PollerConfig{ManualCommit: true})
		s.equal(len(s.poll(p, time.Second)), 1)
		for range 2 {
			_, err = p.Poll(s.Context())
			s.failsWith(err, client.ErrUnreadable)
		}
		s.ok(p.Seek(p.Assigned()[0], 2))
		s.equal(bodiesOf(s.poll(p, time.Second)), numbered(0, 1))
		s.ok(p.Close(s.Context()))

		var l ledger
		s.connect().consume(client.ConsumerConfig{MaxRetries: client.NoRetries}, l.handle)
		s.equal(len(l.seenAfter(2*time.Second)), 2)
		s.equal(s.committed(), 3)
		s.equal(string(s.request(wire.GetMaxOffset, map[string]string{"topic": "%DLQ%" + sceneGroup, "queueId": "0"}).Field("offset")), "1")
	})
}
