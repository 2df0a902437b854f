package console

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/trace"
)

// These states take more than one plain broker to bring about.
func TestRareStatesAreShown(t *testing.T) {
	now := time.Now()
	reported := trace.Step{Kind: trace.StepClientFinished, Time: now, Record: &trace.Record{Type: "SubAfter", BodyLength: 12_345_678, Success: new(false)}}
	journey := journeyView{
		Messages: []tracedMessage{viewOf(trace.Message{Status: "new-status", Original: "first-id", Groups: []trace.Group{
			{Name: "billing", Outcome: trace.Retrying, Due: now, Steps: []trace.Step{reported, {Kind: "new-step"}}},
		}})},
		Searches: []trace.Search{{Cut: true, Since: now, HistorySince: now}},
	}
	group := groupView{
		Group: admin.Group{InFlight: 7, Retrying: 2}, PerMessage: true, Hidden: 9,
		Online: []admin.Member{{PerMessage: true, InFlight: 5}}, Queues: []queueView{{QueueLag: admin.QueueLag{PerMessage: true, InFlight: 3}}},
	}
	members := clusterView{Members: []memberView{
		{MemberStatus: cluster.MemberStatus{Problem: "no route"}, State: say("Out of reach")},
		{MemberStatus: cluster.MemberStatus{Copied: 1 << 20, ToCopy: 1 << 30}, State: roles[cluster.Copying]},
	}}
	message := messageView{Message: admin.Message{BodyError: "bad zlib", Content: admin.Content{BinaryProperties: []admin.BinaryProperty{{Name: []byte("raw"), Value: []byte{0xff}}}}}}
	accounts := accountsView{page[adminclient.AccountView]{Items: []adminclient.AccountView{{Account: auth.Account{Deleted: true}, Behind: []string{"broker-b"}}}}, true}

	for _, c := range []struct {
		page string
		data any
		want []string
	}{
		{"search", journey, []string{"new-status", "new-step", "first-id", "12345678", `<li class="bad">`, "went back only to", "on record since"}},
		{"search", journeyView{Searches: journey.Searches, Topic: "orders"}, []string{"not found since", `href="/topics/orders"`}},
		{"group", group, []string{"2 retrying", "5 in flight", "3 in flight", "9 more"}},
		{"cluster", members, []string{"no route", "1.0 MiB of 1.0 GiB"}},
		{"message", message, []string{"bad zlib", `\xff`}},
		{"accounts", accounts, []string{"Differs on broker-b", "/sync-accounts"}},
	} {
		w := httptest.NewRecorder()
		v := &visit{console: New(Config{}), w: w, r: httptest.NewRequest(http.MethodGet, "/?q=key", nil), Language: english}
		if err := errors.Join(v.r.ParseForm(), v.render(c.page, phrase{}, c.data)); err != nil {
			t.Fatal(err)
		}
		for _, text := range c.want {
			if !strings.Contains(w.Body.String(), text) {
				t.Errorf("the page %s lacks %q", c.page, text)
			}
		}
	}
}
