package client

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

func TestSharesCoverEveryQueueOnceAndDifferByOneAtMost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		queues, members := make([]Queue, rapid.IntRange(0, 40).Draw(t, "queues")), rapid.IntRange(1, 50).Draw(t, "members")
		for i := range queues {
			queues[i].ID = i
		}
		var all []Queue
		var sizes []int
		for rank := range members {
			share := evenShare(queues, rank, members)
			all, sizes = append(all, share...), append(sizes, -len(share))
		}
		if !slices.Equal(all, queues) || !slices.IsSorted(sizes) || sizes[members-1]-sizes[0] > 1 {
			t.Fatalf("the shares are %v, with the negated sizes %v", all, sizes)
		}
	})
}

func TestAbsenceCountsOnlyWhileTheBrokerListsUs(t *testing.T) {
	var a absences
	now := time.Now()
	for _, step := range []struct {
		after time.Duration
		list  []string
		want  string
	}{
		{0, []string{"me", "you"}, "[] false"},
		{time.Second, []string{"me"}, "[] false"},
		{absenceLimit, nil, "[] false"},
		{absenceLimit, []string{"me"}, "[] false"},
		{absenceLimit, []string{"me"}, "[you] true"},
		{0, []string{"me", "you"}, "[] false"},
		{0, []string{"me", "other"}, "[] false"},
		{lockLife, []string{"me", "other"}, "[] false"},
	} {
		now = now.Add(step.after)
		if a.observe(now, step.list, "me"); fmt.Sprint(a.gone(now), a.alone(now)) != step.want {
			t.Fatalf("at %+v: gone %v, alone %v", step, a.gone(now), a.alone(now))
		}
	}
}

func FuzzOffsetTable(f *testing.F) {
	f.Add("orders", 3, int64(7), []byte(`{"offsetTable":{{"queueId":1e9}:99999999999999999999}}`))
	f.Fuzz(func(t *testing.T, topic string, id int, offset int64, noise []byte) {
		parseOffsetTable(noise)
		if checkName("topic", topic) != nil || offset < 0 {
			return
		}
		body := fmt.Sprintf(`{"offsetTable":{{"brokerName":"a","queueId":%d,"topic":%q}:%d,{"brokerName":"b","queueId":0,"topic":"t"}:5}}`, id, topic, offset)
		if got := parseOffsetTable([]byte(body)); !maps.Equal(got, map[wireQueue]int64{{topic, "a", id}: offset, {"t", "b", 0}: 5}) {
			t.Fatalf("%s reads as %v", body, got)
		}
	})
}

func FuzzPullReply(f *testing.F) {
	tagged := func(dst []byte, tag string) []byte {
		return message.Append(dst, &message.Message{Body: []byte("b"), Properties: message.Properties{}.With(message.PropertyTag, tag)}, &message.Stamp{Topic: "t"})
	}
	f.Add(tagged(tagged(nil, "Aa"), "BB"), int64(2))
	f.Add(tagged(nil, "Aa")[:90], int64(1)<<62)
	tags, err := filter.Compile(filter.Expression{Language: filter.Tags, Text: "Aa"})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, body []byte, next int64) {
		e := wire.Begin(nil, wire.Header{Flags: wire.FlagReply})
		e.Int("nextBeginOffset", next)
		e.Int("minOffset", 0)
		var reply wire.Frame
		if err := reply.Decode(e.End(body)); err != nil {
			t.Fatal(err)
		}
		result, _ := readPulled(&reply, 0, tags)
		for _, m := range result.messages {
			if tag := m.Message().Properties.Get(message.PropertyTag); string(tag) != "Aa" {
				t.Fatalf("the tag %q passed the filter", tag)
			}
		}
	})
}
