package move

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

func TestBacklogCountsWhatIsKeptAndUnread(t *testing.T) {
	s := newStandIn(t)
	s.hasTopics(masterA, "news", "idle", "%RETRY%g", "%DLQ%g", "TBW102", "a")
	s.says(masterA, wire.GetAllConsumerOffsets, "", `{"offsetTable":{"news@g":{0:8},"news@done":{0:10,1:9},"idle@TOOLS_CONSUMER":{0:3},"%RETRY%g@g":{0:1}}}`)
	s.hasQueues("news", span{0, 10}, span{4, 9})
	for _, topic := range []string{"idle", "%RETRY%g", "%DLQ%g", "TBW102", "a"} {
		s.hasQueues(topic, span{0, 3})
	}
	s.hasTopics(masterB, "news", `shut "perm":4`)
	s.says(masterB, wire.GetBrokerConfig, "", "brokerPermission=6\ntimerWheelEnable=true\n")
	s.says(masterB, wire.GetBrokerStatus, "", `{"table":{"timerOffsetBehind":"1","timerCongestNum":"4"}}`)

	dead, retries, idle := Item{"a", DeadLetters, "%DLQ%g", "g", 3}, Item{"a", Retries, "%RETRY%g", "g", 2}, Item{"a", NoReader, "idle", "", 3}
	unread, open, timed := Item{"a", Unread, "news", "g", 7}, Item{"b", Open, "", "", 1}, Item{"b", Timed, "", "", 5}
	for _, c := range []struct {
		scope Scope
		want  []Item
	}{
		{Scope{}, []Item{dead, retries, idle, unread, open, timed}},
		{Scope{Topics: []string{"news"}}, []Item{unread, open}},
		{Scope{IgnoreGroups: []string{"g"}, IgnoreTopics: []string{"idle"}}, []Item{open, timed}},
		// A script's empty variable ignores nothing.
		{Scope{IgnoreGroups: []string{""}, IgnoreTopics: []string{""}}, []Item{dead, retries, idle, unread, open, timed}},
	} {
		b, err := s.Backlog(t.Context(), c.scope)
		if must(t, err); !slices.Equal(b.Left, c.want) || !slices.Equal(b.Brokers, []string{"a", "b"}) {
			t.Errorf("%+v leaves %v, want %v", c.scope, b, c.want)
		}
	}
	if _, err := s.Backlog(t.Context(), Scope{Topics: []string{"typo"}}); err == nil {
		t.Error("a topic that RocketMQ lacks passes for drained")
	}
}

func TestBacklogCountsQueuesThatAreOnlyRead(t *testing.T) {
	s := newStandIn(t)
	s.hasTopics(masterA, `shrunk "readQueueNums":3,"writeQueueNums":1`)
	s.says(masterA, wire.GetAllConsumerOffsets, "", `{"offsetTable":{"shrunk@g":{0:5,1:9,2:7}}}`)
	s.hasQueues("shrunk", span{0, 5})
	s.says(masterA, wire.GetMaxOffset, "shrunk", "9")
	b, err := s.Backlog(t.Context(), Scope{})
	if must(t, err); !slices.Equal(b.Left, []Item{{"a", Unread, "shrunk", "g", 2}}) {
		t.Errorf("what is left is %v", b.Left)
	}
}

func TestWhatIsHeldInRocksDBDoesNotPassForNothing(t *testing.T) {
	for _, setting := range []string{"timerRocksDBEnable", "transRocksDBEnable"} {
		s := newStandIn(t)
		s.hasTopics(masterA, "news")
		s.says(masterA, wire.GetBrokerConfig, "", "brokerPermission=4\n"+setting+"=true\n")
		if _, err := s.Backlog(t.Context(), Scope{}); err == nil || !strings.Contains(err.Error(), setting) {
			t.Errorf("with %s, the count gives %v", setting, err)
		}
		_, err := s.Backlog(t.Context(), Scope{Topics: []string{"news"}})
		must(t, err)
	}
}

func TestAwaitOutlastsOldRoutes(t *testing.T) {
	for name, c := range map[string]struct {
		patience time.Duration
		at30s    func(*standIn)
		want     string
		after    time.Duration
	}{
		"nothing comes":    {0, func(*standIn) {}, "", 40 * time.Second},
		"a late send":      {0, func(s *standIn) { s.hasQueues("news", span{0, 1}) }, "no-reader (1)", 30 * time.Second},
		"it is not read":   {time.Minute, func(s *standIn) { s.hasQueues("news", span{0, 1}) }, "no-reader (1)", time.Minute},
		"a broker is gone": {time.Minute, func(s *standIn) { s.register(`"b":{"cluster":"old","brokerAddrs":{0:"127.0.0.1:1002"}}`) }, "a has left", 30 * time.Second},
		"it is open for a while": {time.Minute, func(s *standIn) {
			s.says(masterA, wire.GetBrokerConfig, "", "brokerPermission=6")
			time.Sleep(10 * time.Second)
			s.says(masterA, wire.GetBrokerConfig, "", "brokerPermission=4")
		}, "", 80 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, began := newStandIn(t), time.Now()
			s.hasTopics(masterA, "news")
			time.AfterFunc(29*time.Second, func() { c.at30s(s) })
			b, err := s.Await(t.Context(), Watch{Patience: c.patience, RouteLife: 40 * time.Second, Report: func(string, ...any) {}})
			var got string
			if err != nil {
				got, _, _ = strings.Cut(err.Error(), " the name servers")
			} else {
				got = b.summary()
			}
			if got != c.want || time.Since(began) != c.after {
				t.Errorf("%s: %q after %v, want %q after %v", name, got, time.Since(began), c.want, c.after)
			}
		})
	}
}
