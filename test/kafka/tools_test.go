//go:build java

package kafka

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/harness"
)

// The classes behind kafka-topics.sh, kafka-consumer-groups.sh and the two kafka-*-perf-test.sh.
const (
	topicsTool       = "TopicCommand"
	groupsTool       = "consumer.group.ConsumerGroupCommand"
	producerPerfTool = "ProducerPerformance"
	consumerPerfTool = "ConsumerPerformance"
)

type ran struct {
	Status int
	Output string
}

func (s *stage) tryTool(tool string, args ...string) ran {
	s.Helper()
	return call[ran](s.open("Tools", nil), "Run", map[string]any{"tool": tool, "args": args})
}

// tool returns what a tool printed, with single spaces between its columns.
func (s *stage) tool(tool string, args ...string) string {
	s.Helper()
	ran := s.tryTool(tool, args...)
	require.Zero(s, ran.Status, ran.Output)
	require.NotRegexp(s, "Exception|Error", ran.Output)
	return regexp.MustCompile(`[ \t]+`).ReplaceAllString(ran.Output, " ")
}

func TestTopicsTool(t *testing.T) {
	s := newStage(t)
	s.tool(topicsTool, "--create", "--topic", s.name, "--partitions", "3", "--replication-factor", "1", "--config", "retention.ms=3600000")
	require.Contains(t, s.tryTool(topicsTool, "--create", "--topic", s.name).Output, "TopicExistsException")
	s.tool(topicsTool, "--alter", "--topic", s.name, "--partitions", "5")
	s.awaitEnds("the topic has grown", func(ends map[int32]int64) bool { return len(ends) == 5 })

	described := s.tool(topicsTool, "--describe", "--topic", s.name)
	require.Contains(t, described, "PartitionCount: 5 ReplicationFactor: 1")
	require.Regexp(t, `Partition: 4 Leader: \d+`, described)
	require.Contains(t, s.tool(topicsTool, "--list"), s.name+"\n")

	s.tool(topicsTool, "--delete", "--topic", s.name)
	harness.Until(s, patience, "the topic is gone", func() error {
		listed := s.tool(topicsTool, "--list")
		return unless(!strings.Contains(listed, s.name+"\n"), listed)
	})
}

func TestConsumerGroupsTool(t *testing.T) {
	s := newStage(t)
	group := func(args ...string) string { return s.tool(groupsTool, append(args, "--group", s.name)...) }
	s.createTopic(1)
	s.fill(1, numbered(0, 10, ""))
	member := s.join(franzGo{}, eager, "")
	s.awaitNoLag()
	require.Contains(t, s.tool(groupsTool, "--list"), s.name+"\n")
	require.Contains(t, group("--describe"), s.name+" 0 10 10 0 kgo-")
	require.Contains(t, group("--describe", "--state"), "range Stable 1")
	require.Contains(t, group("--describe", "--members", "--verbose"), s.name+":0")
	require.Contains(t, s.tryTool(groupsTool, "--delete", "--group", s.name).Output, "GroupNotEmptyException")

	member.leave()
	group("--reset-offsets", "--topic", s.name, "--shift-by", "-3", "--execute")
	require.Contains(t, group("--describe"), s.name+" 0 7 10 3 -")
	member = s.join(franzGo{}, eager, "")
	s.awaitNoLag()
	require.Equal(t, []string{"7", "8", "9"}, awaitValues(s, 3, member))

	member.leave()
	require.Contains(t, group("--delete"), "was successful")
	require.NotContains(t, s.tool(groupsTool, "--list"), s.name+"\n")
}

func TestPerformanceTools(t *testing.T) {
	s := newStage(t)
	s.createTopic(4)
	require.Contains(t, s.tool(producerPerfTool, "--topic", s.name, "--num-records", "5000", "--record-size", "100", "--throughput", "-1"), "5000 records sent")
	// The columns of megabytes and their rate come before that of records.
	require.Regexp(t, `, 0\.4768, [\d.]+, 5000, `, s.tool(consumerPerfTool, "--topic", s.name, "--group", s.name, "--num-records", "5000", "--timeout", "60000"))
}
