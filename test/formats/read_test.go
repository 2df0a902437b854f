package formats

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/trace"
	"github.com/apogeemq/apogee/test/harness/caller"
)

func TestKeptDirectoriesAreRead(t *testing.T) {
	kept, err := filepath.Glob(filepath.Join("testdata", "*", contentsFile))
	require.NoError(t, err)
	require.NotEmpty(t, kept)
	for _, path := range kept {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) { readBack(t, filepath.Dir(path)) })
	}
}

func readBack(t *testing.T, dir string) {
	var want contents
	text, err := os.ReadFile(filepath.Join(dir, contentsFile))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &want))
	copyData := func(t *testing.T) string {
		data := t.TempDir()
		require.NoError(t, os.CopyFS(data, os.DirFS(filepath.Join(dir, dataDir))))
		return data
	}

	// A broker mends an index that it cannot read, and only its notes and warnings would tell.
	t.Run("as it is", func(t *testing.T) {
		data := copyData(t)
		indexes, _ := filepath.Glob(filepath.Join(data, "index", "*.idx"))
		require.NotEmpty(t, indexes)
		report, err := server.Check(env.OS{}, data)
		require.NoError(t, err)
		require.Empty(t, report.Notes)

		var warnings bytes.Buffer
		want.checkServed(t, data, slog.New(slog.NewTextHandler(&warnings, &slog.HandlerOptions{Level: slog.LevelWarn})))
		require.Empty(t, warnings.String())
	})
	t.Run("from the log alone", func(t *testing.T) {
		data := copyData(t)
		require.NoError(t, os.RemoveAll(filepath.Join(data, "index")))
		require.NoError(t, os.RemoveAll(filepath.Join(data, "state")))
		want.checkServed(t, data, warningsTo(t))
	})
}

type reader struct {
	*testing.T
	caller.Caller
	contents
	ctx context.Context
}

func (c contents) checkServed(t *testing.T, data string, log *slog.Logger) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(c.Stopped) + time.Second)
		operator, stop := serve(t, data, log)
		defer stop()
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()

		r := &reader{t, operator, c, ctx}
		r.checkOrders()
		r.checkClicks()
		r.checkCommits()
		r.checkDeadLetter()
		r.checkHistory()
		r.checkAccounts()
		r.checkHalf()
		r.checkTimer()
	})
}

func get[Reply any](r *reader, query url.Values, path ...string) Reply {
	r.Helper()
	reply, err := adminclient.Get[Reply](r.ctx, r.Admin(), admin.Path(path...), query)
	require.NoError(r, err)
	return reply
}

func (r *reader) messages(topic string) (all []message) {
	for _, d := range r.ReadTopic(r.ctx, r.T, topic) {
		all = append(all, messageOf(d))
	}
	return all
}

func (r *reader) checkOrders() {
	require.Equal(r, r.Orders, r.messages(orders))
	for _, m := range r.Orders {
		for _, query := range []url.Values{{"key": m.Keys}, {"id": {m.ID}}} {
			found := get[admin.MessagePage](r, query, "topics", orders, "messages").Messages
			require.Len(r, found, 1, query)
			require.Equal(r, m.Offset, found[0].Offset, query)
		}
	}
}

func (r *reader) checkClicks() {
	kafka := r.KafkaClient(r.T, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{clicks: {0: kgo.NewOffset().AtStart()}}))
	defer kafka.Close()
	var got []record
	for len(got) < len(r.Clicks) {
		fetches := kafka.PollFetches(r.ctx)
		require.NoError(r, fetches.Err())
		for fetched := range fetches.RecordsAll() {
			got = append(got, recordOf(fetched))
		}
	}
	// As JSON, which tells a null from an empty value.
	want, _ := json.Marshal(r.Clicks)
	text, _ := json.Marshal(got)
	require.JSONEq(r, string(want), string(text))

	offsets, err := kadm.NewClient(kafka).FetchOffsets(r.ctx, analytics)
	require.NoError(r, err)
	require.Equal(r, r.Commits[analytics], offsets[clicks][0].At)
}

func (r *reader) checkCommits() {
	for group, offset := range r.Commits {
		queues := get[admin.Lag](r, nil, "groups", group, "lag").Queues
		require.True(r, slices.ContainsFunc(queues, func(q admin.QueueLag) bool { return q.Committed && q.Offset == offset }), "%s: %+v", group, queues)
	}
}

func (r *reader) checkDeadLetter() {
	dead := get[admin.MessagePage](r, nil, "dead-letters", billing).Messages
	require.Len(r, dead, 1)
	require.Equal(r, r.Orders[0], message{dead[0].ID, dead[0].Body, dead[0].Tag, dead[0].Keys, dead[0].Properties["region"], dead[0].Offset})
}

// Without its delivery on record, the outcome would be "unrecorded".
func (r *reader) checkHistory() {
	journey := get[trace.Journey](r, url.Values{"key": r.Orders[1].Keys}, "trace")
	require.Len(r, journey.Messages, 1)
	outcomes := map[string]trace.Outcome{}
	for _, g := range journey.Messages[0].Groups {
		outcomes[g.Name] = g.Outcome
	}
	require.Equal(r, trace.CommittedPast, outcomes[billing])
}

func (r *reader) checkAccounts() {
	browse := func(key auth.Key, topic string) error {
		c := r.Caller
		c.Key = key
		_, err := adminclient.Get[admin.MessagePage](r.ctx, c.Admin(), admin.Path("topics", topic, "messages"), nil)
		return err
	}
	require.NoError(r, browse(readerKey, orders))
	require.ErrorIs(r, browse(readerKey, clicks), auth.ErrDenied)
	require.ErrorIs(r, browse(auth.Key{ID: readerKey.ID, Secret: operatorKey.Secret}, orders), auth.ErrUnauthenticated)
}

func (r *reader) checkHalf() {
	require.Empty(r, r.messages(payments))
	open := get[admin.HeldPage](r, url.Values{"state": {"open"}}, "transactions").Messages
	require.Len(r, open, 1)
	_, err := adminclient.Call[admin.Done](r.ctx, r.Admin(), http.MethodPost, admin.Path("transactions", fmt.Sprint(open[0].Position), "commit"), nil)
	require.NoError(r, err)
	require.Equal(r, []message{r.Half}, r.messages(payments))
}

func (r *reader) checkTimer() {
	require.Empty(r, r.messages(reminders))
	timers := get[admin.HeldPage](r, nil, "timers").Messages
	require.Len(r, timers, 1)
	require.Equal(r, r.Due, timers[0].Due.UTC())
	time.Sleep(time.Until(r.Due) + time.Second)
	require.Equal(r, []message{r.Timer}, r.messages(reminders))
}
