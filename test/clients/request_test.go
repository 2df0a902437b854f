package clients

import (
	"github.com/stretchr/testify/require"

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
