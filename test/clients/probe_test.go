package clients

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
)

// These helpers prepare and inspect the broker with requests of their own,
// because not every client has calls for that.

func (s *stage) request(addr string, code wire.Code, fields harness.Fields) wire.Frame {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	reply, err := harness.Request(ctx, addr, code, fields)
	require.NoError(s, err)
	return reply
}

func (s *stage) createTopic(queues int) {
	s.Helper()
	const readAndWrite = 6
	reply := s.request(s.broker.Broker, wire.UpdateTopic, harness.Fields{
		"topic": s.topic, "readQueueNums": queues, "writeQueueNums": queues, "perm": readAndWrite,
		"defaultTopic": "TBW102", "topicFilterType": "SINGLE_TAG", "order": false,
	})
	require.Equal(s, wire.Success, reply.Code, reply.Remark)
}

func (s *stage) existingTopics() []string {
	s.Helper()
	var list struct {
		Names []string `json:"topicList"`
	}
	require.NoError(s, json.Unmarshal(s.request(s.broker.NameServer, wire.GetAllTopics, nil).Body, &list))
	return list.Names
}

// storedMessages counts the messages in the topic's first queues.
func (s *stage) storedMessages(queues int) int { return s.sumOffsets(wire.GetMaxOffset, queues) }

// awaitCommitted waits until the group's stored offsets have passed count messages.
func (s *stage) awaitCommitted(queues, count int) {
	s.Helper()
	s.await("the group's offsets to be stored", func() bool { return s.sumOffsets(wire.QueryConsumerOffset, queues) == count })
}

func (s *stage) sumOffsets(code wire.Code, queues int) (sum int) {
	s.Helper()
	for queue := range queues {
		reply := s.request(s.broker.Broker, code, harness.Fields{"consumerGroup": s.group, "topic": s.topic, "queueId": queue})
		require.Contains(s, []wire.Code{wire.Success, wire.QueryNotFound}, reply.Code, reply.Remark)
		args := reply.Args()
		sum += int(args.OptionalInt64("offset"))
	}
	return sum
}

// get reads from the admin API.
func (s *stage) get(path string, into any) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.broker.HTTP+"/api/v1/"+path, http.NoBody)
	require.NoError(s, err)
	reply, err := http.DefaultClient.Do(request)
	require.NoError(s, err)
	defer reply.Body.Close()
	require.Equal(s, http.StatusOK, reply.StatusCode)
	require.NoError(s, json.NewDecoder(reply.Body).Decode(into))
}

func (s *stage) openTransactions() int {
	s.Helper()
	var list struct {
		Messages []json.RawMessage `json:"messages"`
	}
	s.get("transactions?state=open", &list)
	return len(list.Messages)
}
