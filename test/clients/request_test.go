package clients

import (
	"context"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/test/clients/driver"
)

func requestAndReply(s *stage) {
	replier := s.producer()
	consumer := s.listening(replier)
	requester := s.producer() // The request is the first that the broker hears from it.

	var reply string
	done := make(chan error, 1)
	go func() { done <- requester.try("Request", s.messages("ping")[0], &reply) }()
	replier.tell("Reply", driver.Reply{To: consumer.expect("ping")["ping"].Message, Body: "pong"})
	require.NoError(s, <-done)
	require.Equal(s, "pong", reply)
}

func (s *stage) ourClient() *client.Client {
	c, err := client.New(s.nameServer, client.WithSendTimeout(patience))
	require.NoError(s, err)
	s.Cleanup(func() { require.NoError(s, c.Close()) })
	return c
}

// pongs has a reply that is sent as it is, and one that is large enough to be compressed.
var pongs = []string{"pong", strings.Repeat("pong", 2000)}

func requestToOurClient(s *stage) {
	s.singleQueue()
	ours, replied := s.ourClient(), make(chan error, len(pongs))
	config := client.ConsumerConfig{Group: s.group, Subscriptions: []client.Subscription{{Topic: s.topic}}, Start: client.FromStart()}
	_, err := ours.Consume(s.Context(), config, func(ctx context.Context, d *client.Delivery) error {
		replied <- ours.Reply(ctx, d, client.Message{Body: d.Body})
		return nil
	})
	require.NoError(s, err)
	requester := s.producer()
	for _, pong := range pongs {
		require.Equal(s, pong, ask[string](requester.actor, "Request", s.messages(pong)[0]))
		require.NoError(s, <-replied)
	}
}

func requestFromOurClient(s *stage) {
	ours, replier := s.ourClient(), s.producer()
	consumer := s.listening(replier)
	for _, pong := range pongs {
		var reply *client.Delivery
		done := make(chan error, 1)
		go func() {
			var err error
			reply, err = ours.Request(s.Context(), client.Message{Topic: s.topic, Body: []byte("ping")})
			done <- err
		}()
		replier.tell("Reply", driver.Reply{To: consumer.expect("ping")["ping"].Message, Body: pong})
		require.NoError(s, <-done)
		require.Equal(s, pong, string(reply.Body))
	}
}
