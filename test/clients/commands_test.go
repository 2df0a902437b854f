package clients

import (
	"encoding/json"
	"os/exec"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

// apogee runs a command against the stage's broker, and returns what it printed.
func (s *stage) apogee(stdin string, args ...string) string {
	s.Helper()
	binary, err := harness.Binary()
	require.NoError(s, err)
	var complaint strings.Builder
	command := exec.CommandContext(s.Context(), binary, args...)
	command.Env = append(command.Environ(), "NAMESRV_ADDR="+s.nameServer, "APOGEE_SERVER="+s.broker.HTTP)
	command.Stdin, command.Stderr = strings.NewReader(stdin), &complaint
	printed, err := command.Output()
	require.NoError(s, err, complaint.String())
	return string(printed)
}

func deadLettersAreReplayed(s *stage) {
	id := s.sendFailing()
	consumer := s.pushConsumer(s.failing(1))
	consumer.receive(3)
	s.await("the dead letter", func() bool { return strings.Contains(s.apogee("", "dlq", "list", s.group), id) })
	require.Contains(s, s.apogee("", "group", "members", s.group), s.topic)

	s.apogee("", "dlq", "replay", s.group, "--yes")
	s.requireAttempts(id, consumer.receive(2))
}

func commandsCopyACompressedMessage(s *stage) {
	body := strings.Repeat("long enough to be compressed ", 1000)
	original := driver.Message{Topic: unique("original"), Body: body, Key: "order-1", Tag: "TagA", Properties: map[string]string{"region": "eu"}}
	s.producer().send(driver.Sync, original)
	var found struct{ Body string }
	require.NoError(s, json.Unmarshal([]byte(s.apogee("", "message", "find", original.Topic, "order-1", "--json")), &found))
	require.Equal(s, body, found.Body)

	s.apogee(s.apogee("", "consume", original.Topic, "--count", "1", "--json"), "send", s.topic)
	copied := s.pushConsumer(s.subscription()).expect(body)[body].Message
	require.Equal(s, []string{"order-1", "TagA", "eu"}, []string{copied.Key, copied.Tag, copied.Properties["region"]})
}
