package admin_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/broker"
)

func start(t testing.TB) (*apogeetest.Broker, *adminclient.Client) {
	b := apogeetest.Start(t)
	return b, adminclient.New(strings.TrimPrefix(b.URL(), "http://"))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	b, _ := start(t)
	b.CreateTopic("t", 1)
	for request, want := range map[string]string{
		`GET topics?limit=1001`:                          "400 invalid: invalid request: limit must be from 1 to 1000",
		`GET topics?prefix=%RETRY%`:                      "write % as %25",
		`GET topics/u`:                                   "404 no-topic",
		`GET groups/u/lag`:                               "404 no-group",
		`GET messages/-1`:                                "400 invalid",
		`GET messages/1`:                                 "404 no-message",
		`GET topics/t/messages?from=1.2`:                 "next of an earlier page",
		`GET topics/t/messages?since=yesterday`:          "since must be a time",
		`GET topics/t/messages?key=a&id=b`:               "either a key or an id",
		`GET timers?id=1`:                                "a topic name has",
		`GET groups/g/reset?topic=t`:                     "either to",
		`PUT topics/t {"queues":2}`:                      "409 exists",
		`PUT topics/u {"queus":2}`:                       `unknown field "queus"`,
		`PUT topics/u {"dedup":{"property":"p"}}`:        "needs a window",
		`PUT topics/u {"ordered":true,"layout":{";":1}}`: "400 invalid",
		`PATCH topics/t`:                                 "must be a JSON object",
		`PUT groups/g {"retryDelays":["41d"]}`:           "40 days",
		`POST groups/g/reset {"topic":"t"}`:              "moves is empty",
		`POST dead-letters/g/replay {"limit":-1}`:        "limit must be",
	} {
		words := append(strings.Fields(request), "")
		q, err := http.NewRequest(words[0], b.URL()+"/api/v1/"+words[1], strings.NewReader(words[2]))
		must(t, err)
		answer, err := b.HTTPClient().Do(q)
		must(t, err)
		var refusal admin.Refusal
		must(t, errors.Join(json.NewDecoder(answer.Body).Decode(&refusal), answer.Body.Close()))
		if got := fmt.Sprintf("%d %s: %s", answer.StatusCode, refusal.Code, refusal.Message); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", request, got, want)
		}
	}
}

func TestTheClientTriesTheNextMemberAndKnowsKindsOfError(t *testing.T) {
	gone, member := start(t)
	_, c := start(t)
	gone.Stop()
	c.Addresses = append(member.Addresses, c.Addresses...)
	if _, err := adminclient.Get[admin.Topic](t.Context(), c, admin.Path("topics", "%RETRY%a|b"), nil); !errors.Is(err, broker.ErrNoTopic) {
		t.Errorf("got %v", err)
	}
}

func TestPagesOfEverySizeGiveTheSameList(t *testing.T) {
	b, c := start(t)
	producer, err := client.New(b.NameServer())
	must(t, err)
	defer producer.Close()
	const count = 12
	for n := range count {
		b.CreateTopic(fmt.Sprintf("topic%02d", n), 1)
		// Sent at once, they share their store times across queues.
		must(t, producer.SendAsync(t.Context(), client.Message{Topic: "orders", Keys: []string{"k"}, Body: fmt.Append(nil, n)}, nil))
	}
	must(t, producer.Flush(t.Context()))
	var whole []string
	for limit := count + 1; limit > 0; limit-- {
		var listed []string
		query := url.Values{"limit": {fmt.Sprint(limit)}, "prefix": {"topic"}}
		for topic, err := range c.Topics(t.Context(), query) {
			must(t, err)
			listed = append(listed, topic.Name)
		}
		for range 2 {
			for m, err := range c.Messages(t.Context(), "orders", query) {
				must(t, err)
				listed = append(listed, m.Body)
			}
			query.Set("key", "k")
		}
		if whole == nil {
			whole = listed
		}
		if len(listed) != 3*count || fmt.Sprint(listed) != fmt.Sprint(whole) {
			t.Fatalf("in pages of %d: %v\nwhole: %v", limit, listed, whole)
		}
	}
}

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"1d12h", "3d", "500ms", "36500d876000h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var d, back admin.Duration
		if d.UnmarshalText([]byte(text)) == nil && (d < 0 || back.UnmarshalText([]byte(d.String())) != nil || back != d) {
			t.Errorf("%q is read as %v, and that as %v", text, d, back)
		}
	})
}

// BenchmarkPages has 10,000 topics, and 1,000 groups that have committed in 10 topics each.
func BenchmarkPages(b *testing.B) {
	_, c := start(b)
	var filling errgroup.Group
	filling.SetLimit(32)
	for n := range 10_000 {
		filling.Go(func() error {
			reset := admin.Reset{Topic: fmt.Sprint("topic", n), Moves: []admin.Move{{Queue: 0}, {Queue: 1}, {Queue: 2}, {Queue: 3}}}
			_, err := adminclient.Call[admin.Done](b.Context(), c, http.MethodPut, admin.Path("topics", reset.Topic), admin.NewTopic{})
			if err == nil {
				_, err = adminclient.Call[admin.Done](b.Context(), c, http.MethodPost, fmt.Sprintf("groups/group%d/reset", n%1000), reset)
			}
			return err
		})
	}
	must(b, filling.Wait())
	for _, path := range []string{"topics", "topics?limit=1000", "topics/topic7", "groups", "groups?limit=1000", "groups/group7/lag", "dead-letters"} {
		b.Run(path, func(b *testing.B) {
			for b.Loop() {
				_, err := adminclient.Get[json.RawMessage](b.Context(), c, path, nil)
				must(b, err)
			}
		})
	}
}
