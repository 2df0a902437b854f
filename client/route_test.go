package client

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const apacheRoute = `{"brokerDatas":[{"brokerAddrs":{0:"127.0.0.1:10911",1:"[::1]:10921"},"brokerName":"east@b"}],` +
	`"queueDatas":[{"brokerName":"east@b","perm":6,"readQueueNums":2,"writeQueueNums":1}]}`

func TestARouteWithBareBrokerIDsIsRead(t *testing.T) {
	data, err := parseRoute([]byte(apacheRoute))
	if err != nil {
		t.Fatal(err)
	}
	r := newRoute("t", data, false, nil)
	if len(r.read) != 2 || len(r.write) != 1 || r.rooms["east@b"] != "east" || data.Brokers[0].Addresses[1] != "[::1]:10921" {
		t.Fatalf("got %+v from %+v", r, data)
	}
}

func FuzzRoute(f *testing.F) {
	f.Add([]byte(apacheRoute))
	f.Add([]byte(`{"orderTopicConf":"a:4;b:-1;c:99999999999"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if data, err := parseRoute(body); err == nil {
			if r := newRoute("t", data, false, nil); max(len(r.read), len(r.ordered), len(r.write)) > maxQueues {
				t.Fatal("the route is past its bound")
			}
		}
	})
}

func TestPreferKeepsTheGoodQueuesOrElseAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var queues []Queue
		good := map[string]bool{}
		for _, name := range []string{"a", "b", "c", "d", "e"} {
			good[name] = rapid.Bool().Draw(t, name)
			for id := range rapid.IntRange(0, 3).Draw(t, "queues") {
				queues = append(queues, Queue{"t", name, id})
			}
		}
		before := slices.Clone(queues)
		want := slices.DeleteFunc(slices.Clone(queues), func(q Queue) bool { return !good[q.Broker] })
		if len(want) == 0 {
			want = before
		}
		if got := prefer(queues, func(name string) bool { return good[name] }); !slices.Equal(got, want) || !slices.Equal(queues, before) {
			t.Fatalf("got %v and left %v, want %v", got, queues, want)
		}
	})
}

func TestIDsDifferWhileTheClockStandsStill(t *testing.T) {
	var source idSource
	source.init()
	now, seen := time.Date(2030, 2, 1, 0, 0, 1, 0, time.UTC), map[string]bool{}
	for range 1<<16 + 10 {
		id := source.next(now)
		if seen[id] || len(id) != 32 || id[20:28] != "000003E8" {
			t.Fatalf("id %s is repeated, or lacks the time", id)
		}
		seen[id] = true
	}
}
