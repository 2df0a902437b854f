package kafka

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// stockClient is a Kafka client library, on the topic and group of a stage.
type stockClient interface {
	// produce sends all records before it awaits any. An empty codec leaves the default.
	produce(s *stage, codec string, records []record) error
	// read takes records of partition 0, from the first at or after a time, as the library looks it up.
	read(s *stage, from int64, count int) []record
	// join runs a member, from the earliest offsets, until leave is called.
	join(s *stage, m *member) (leave func())
}

var codecs = []string{"gzip", "snappy", "lz4", "zstd"}

// playAll runs the scenarios that suit every library, and those for the given ways to rebalance.
func playAll(t *testing.T, c stockClient, ways ...rebalancing) {
	t.Parallel()
	for _, codec := range append([]string{"none"}, codecs...) {
		t.Run("RecordsComeBackExactly/"+codec, func(t *testing.T) { recordsComeBackExactly(newStage(t), c, codec) })
	}
	// A busy Apache Kafka takes longer to create a topic than the Go clients wait.
	t.Run("FirstSendCreatesTheTopic", func(t *testing.T) { firstSendCreatesTheTopic(newApogeeStage(t), c) })
	t.Run("OffsetsByTime", func(t *testing.T) { offsetsByTime(newStage(t), c) })
	for _, way := range ways {
		t.Run("MembersShare/"+string(way), func(t *testing.T) { membersShare(newStage(t), c, way) })
	}
	t.Run("StaticMemberReturns", func(t *testing.T) { staticMemberReturns(newStage(t), c) })
	t.Run("LogsIn", func(t *testing.T) { logsIn(newApogeeStage(t), c) })
}

// awkwardRecords has what a mapping to text would lose. Its times are out of order.
func awkwardRecords() []record {
	binary := []byte{0, 1, 2, 0xff, 0xc3, ' ', 1}
	records := []record{
		{Key: []byte("order-1"), Value: []byte("paid")},
		{},
		{Key: []byte{}, Value: []byte{}},
		{Key: binary},
		{Value: binary, Headers: []header{{"hop", binary}, {"null", nil}, {"hop", []byte("second")}, {"empty", []byte{}}, {"", binary}, {"名", binary}}},
		{Value: []byte("not delayed"), Headers: []header{{"DELAY", []byte("18")}, {"TIMER_DELAY_SEC", []byte("3600")}, {"TRAN_MSG", []byte("true")}, {"UNIQ_KEY", []byte("1")}}},
		{Value: []byte("not delayed"), Headers: []header{{"UNIQ_KEY", []byte("1")}}},
		{Value: []byte(strings.Repeat("compressible ", 10_000)), Headers: []header{{"large", slices.Repeat(binary, 6_000)}}},
	}
	now := time.Now().UnixMilli()
	for i := range records {
		records[i].Offset, records[i].Time = int64(i), now-int64(i%3*60_000+i)
	}
	return records
}

func recordsComeBackExactly(s *stage, c stockClient, codec string) {
	s.createTopic(1)
	records := awkwardRecords()
	require.NoError(s, c.produce(s, codec, records))
	require.Equal(s, records, c.read(s, 0, len(records)))
}

func firstSendCreatesTheTopic(s *stage, c stockClient) {
	require.NoError(s, c.produce(s, "", numbered(0, 1, "")))
	m := s.join(c, eager, "")
	require.Equal(s, []string{"0"}, awaitValues(s, 1, m))
}

func offsetsByTime(s *stage, c stockClient) {
	s.createTopic(1)
	base := time.Now().Add(-time.Hour).UnixMilli()
	records := numbered(0, 6, "")
	for i, after := range []int64{10, 30, 20, 50, 40, 60} {
		records[i].Time = base + after
	}
	require.NoError(s, c.produce(s, "", records[:4]))
	require.NoError(s, c.produce(s, "", records[4:]))
	for after, first := range map[int64]int64{10: 0, 20: 1, 31: 3, 51: 5} {
		require.Equal(s, first, c.read(s, base+after, 1)[0].Offset, "from %d ms", after)
	}
}
