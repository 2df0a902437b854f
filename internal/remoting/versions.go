package remoting

import (
	"bytes"
	"encoding/json"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/wire"
)

// askForVersions has a consumer describe its subscriptions, one question at a time.
//
// Java gives a subscription a new version whenever its queues change, and leaves out the
// heartbeat that says so if another is under way. Its SQL pulls would wait 30 s for the next.
func (s *session) askForVersions(group string) {
	clientID, isMember := s.broker.ClientID(s, group)
	if !isMember || s.askingForVersions.Swap(true) {
		return
	}
	s.askRunningInfo(group, clientID, func(reply *wire.Frame, err error) {
		defer s.askingForVersions.Store(false)
		if err == nil {
			s.broker.RenewVersions(s, group, describedSubscriptions(reply.Body))
		}
	})
}

// describedSubscriptions reads the one part of a consumer's description that is needed, and is JSON.
func describedSubscriptions(description []byte) []broker.TopicSubscription {
	_, rest, _ := bytes.Cut(description, []byte(`"subscriptionSet":`))
	var described consumerData
	if json.NewDecoder(bytes.NewReader(rest[:min(len(rest), maxJSONBody)])).Decode(&described.Subscriptions) != nil {
		return nil
	}
	return described.consumer(0).Topics
}
