//go:build java || scripts

package grpc

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

var scenarios = map[string]func(*stage){
	"SimpleConsumer":     simpleConsumer,
	"PushConsumer":       pushConsumer,
	"FIFO":               fifo,
	"TimersAndRecall":    timersAndRecall,
	"Transactions":       transactions,
	"ClassicClients":     classicClients,
	"BadFilter":          badFilter,
	"Credentials":        credentials,
	"RestartInMidStream": func(s *stage) { crashInMidStream(s, s.broker) },
}

var labelled = letter{Body: "größe", Tag: "paid", Keys: []string{"k1", "k2"}, Properties: map[string]string{"région": "été"}}

// asReceived returns what a first delivery of l must be.
func (s *stage) asReceived(l letter, id string) letter {
	l.ID, l.Topic, l.Attempt = id, s.name, 1
	return l
}

func simpleConsumer(s *stage) {
	// With a second topic, Node.js listens for its settings only after they have come.
	p := s.start("Producer", driver.Config{Subscriptions: map[string]string{s.name: "", "Second": ""}})
	c := s.start("Simple", driver.Config{Subscriptions: map[string]string{s.name: "paid || sent"}})
	p.send(letter{Body: "unwanted", Tag: "new"})
	id := p.send(labelled).ID
	require.Equal(s, []letter{s.asReceived(labelled, id)}, c.hear(labelled.Body))

	c.do("Change", map[string]any{"id": id, "seconds": 1})
	require.Equal(s, 2, c.hear(labelled.Body)[0].Attempt)
	c.do("Change", map[string]any{"id": id, "seconds": 600})
	harness.Until(s, patience, "the acknowledgement succeeds", func() error { return c.try("Ack", id) })
	s.awaitNoLag()
	c.do("Close", nil)
	p.do("Close", nil)
}

func pushConsumer(s *stage) {
	s.put("groups/"+s.name, admin.GroupChange{MaxRetries: new(int32(1))})
	p := s.start("Producer", driver.Config{})
	c := s.start("Push", driver.Config{FailOn: []string{"bad"}, SQL: true, Subscriptions: map[string]string{s.name: "total > 10"}})
	dead := (&stage{s.T, s.driver, s.broker, "Undertaker"}).start("Simple", driver.Config{Subscriptions: map[string]string{"%DLQ%" + s.name: "*"}})
	for body, total := range map[string]string{"small": "5", "good": "50", "bad": "50"} {
		p.send(letter{Body: body, Properties: map[string]string{"total": total}})
	}
	var attempts []string
	for _, l := range c.hear("good", "bad", "bad") {
		attempts = append(attempts, fmt.Sprint(l.Body, l.Attempt))
	}
	require.ElementsMatch(s, []string{"good1", "bad1", "bad2"}, attempts)
	dead.hear("bad")
	s.awaitNoLag()

	members, err := adminclient.Get[struct{ Members []admin.Member }](s.Context(), adminclient.New(s.broker.HTTP), admin.Path("groups", s.name, "members"), nil)
	require.NoError(s, err)
	require.NotEmpty(s, members.Members)
	require.Regexp(s, `^gRPC (JAVA|PYTHON|NODE_JS) \d`, members.Members[0].Release)
}

// fifo has two orders in one queue, of which the first fails.
func fifo(s *stage) {
	s.put("topics/"+s.name, admin.NewTopic{Queues: new(int32(1))})
	s.put("groups/"+s.name, map[string]any{"ordered": true, "maxRetries": 1, "retryDelays": []string{"1h"}})
	p := s.start("Producer", driver.Config{})
	stuck := s.start("Push", driver.Config{FailOn: []string{"a0"}})
	var others []string
	for i := range 5 {
		others = append(others, fmt.Sprint("b", i))
		p.send(letter{Body: fmt.Sprint("a", i), Group: "a"})
		p.send(letter{Body: others[i], Group: "b"})
	}
	heard := bodiesOf(stuck.hear(append(others, "a0")...))
	require.Equal(s, others, slices.DeleteFunc(heard, func(body string) bool { return body == "a0" }))

	// With no retry, the failure becomes a dead letter and its order goes on.
	s = &stage{s.T, s.driver, s.broker, s.name + "GivenUp"}
	s.put("groups/"+s.name, map[string]any{"ordered": true, "maxRetries": 0})
	p, c := s.start("Producer", driver.Config{}), s.start("Push", driver.Config{FailOn: []string{"a1"}})
	all := []string{"a0", "a1", "a2", "a3"}
	for _, body := range all {
		p.send(letter{Body: body, Group: "a"})
	}
	require.Equal(s, all, bodiesOf(c.hear(all...)))
	s.awaitNoLag()
}

func timersAndRecall(s *stage) {
	p, c := s.start("Producer", driver.Config{}), s.start("Simple", driver.Config{})
	now := time.Now().Truncate(time.Second)
	recall := map[string]string{"topic": s.name, "handle": p.send(letter{Body: "recalled", DeliverAt: now.Add(time.Hour).UnixMilli()}).RecallHandle}
	p.do("Recall", recall)
	require.ErrorContains(s, p.try("Recall", recall), "recalled already")

	due := now.Add(3 * time.Second)
	p.send(letter{Body: "timed", DeliverAt: due.UnixMilli()})
	require.Equal(s, due.UnixMilli(), c.hear("timed")[0].DeliverAt)
	require.False(s, time.Now().Before(due), "it came early")
}

func transactions(s *stage) {
	p, c := s.start("Producer", driver.Config{}), s.start("Simple", driver.Config{})
	p.transact("rolled back", driver.Rollback)
	p.transact("committed", driver.Commit)
	p.transact("checked", driver.Unknown)
	require.ElementsMatch(s, []string{"committed", "checked"}, bodiesOf(c.hear("committed", "checked")))
}

func badFilter(s *stage) {
	c := s.start("Simple", driver.Config{SQL: true, Subscriptions: map[string]string{s.name: "total >"}})
	harness.Until(s, patience, "a receive tells the cause", func() error {
		if err := c.try("Poll", nil); err == nil || !strings.Contains(err.Error(), "invalid filter: at character 8") {
			return fmt.Errorf("it gave %w", err)
		}
		return nil
	})
}

func classicClients(s *stage) {
	p, c := s.start("Producer", driver.Config{}), s.start("Simple", driver.Config{})
	classic, err := client.New(s.broker.NameServer, client.WithCompression(client.Zstd, 1), client.WithSendTimeout(patience))
	require.NoError(s, err)
	defer classic.Close()

	long := labelled
	long.Body = strings.Repeat(labelled.Body, 2000)
	sent, err := classic.Send(s.Context(), client.Message{Topic: s.name, Body: []byte(long.Body), Tag: long.Tag, Keys: long.Keys, Properties: long.Properties})
	require.NoError(s, err)
	require.Equal(s, []letter{s.asReceived(long, sent.ID)}, c.hear(long.Body))

	id := p.send(labelled).ID
	reader, err := classic.NewReader(s.Context(), client.ReaderConfig{Subscriptions: []client.Subscription{{Topic: s.name}}, Start: client.FromStart(), StopAtEnd: true})
	require.NoError(s, err)
	defer reader.Close()
	var read []letter
	for d, err := range reader.All(s.Context()) {
		require.NoError(s, err)
		read = append(read, s.asReceived(letter{Body: string(d.Body), Tag: d.Tag, Keys: slices.Sorted(slices.Values(d.Keys)), Properties: d.Properties()}, d.ID))
	}
	require.Contains(s, read, s.asReceived(labelled, id))
}

func credentials(s *stage) {
	key := auth.NewKey()
	_, err := adminclient.Call[any](s.Context(), adminclient.New(s.broker.HTTP), http.MethodPost, "accounts", auth.File{Version: 1, Accounts: []auth.Account{
		{Name: "operator", Role: auth.RoleOperator, Keys: []auth.Key{auth.NewKey()}},
		{Name: "shop", Role: auth.RoleMain, Namespace: "shop", Keys: []auth.Key{key}},
	}})
	require.NoError(s, err)

	own := driver.Config{Namespace: "shop", AccessKey: key.ID, SecretKey: string(key.Secret)}
	p, c := s.start("Producer", own), s.start("Push", own)
	require.Equal(s, []letter{s.asReceived(labelled, p.send(labelled).ID)}, c.hear(labelled.Body))
	p.transact("checked", driver.Unknown)

	var untold []string
	for cause, config := range map[string]driver.Config{
		"needs an access key": {Namespace: "shop"},
		"its secret is wrong": {Namespace: "shop", AccessKey: key.ID, SecretKey: "wrong"},
		"permission denied":   {Namespace: "other", AccessKey: key.ID, SecretKey: string(key.Secret)},
	} {
		config.Subscriptions = map[string]string{} // Without topics a producer starts at once.
		err := s.start("Producer", config).try("Send", letter{Topic: s.name, Body: "refused"})
		if require.Error(s, err); !strings.Contains(err.Error(), cause) {
			untold = append(untold, cause)
		}
	}
	c.hear("checked")
	// Python does not repeat the cause.
	harness.Until(s, patience, "the audit log has the other causes", func() error {
		if slices.ContainsFunc(untold, func(cause string) bool { return !strings.Contains(s.broker.Logs(), cause) }) {
			return fmt.Errorf("one of %q is missing", untold)
		}
		return nil
	})
}

func crashInMidStream(s *stage, victim *harness.Apogee) {
	p, c := s.start("Producer", driver.Config{}), s.start("Push", driver.Config{})
	p.send(letter{Body: "acknowledged"})
	c.hear("acknowledged")
	s.awaitNoLag()

	var bodies []string
	restarted := make(chan error, 1)
	for i := range 60 {
		switch i {
		case 20:
			go func() { restarted <- victim.Restart(s.Context()) }()
		case 50:
			require.NoError(s, <-restarted)
		}
		bodies = append(bodies, fmt.Sprint(i))
		harness.Until(s, patience, "a send succeeds", func() error { return p.try("Send", letter{Topic: s.name, Body: bodies[i]}) })
	}
	require.NotContains(s, bodiesOf(c.hear(bodies...)), "acknowledged")
	s.awaitNoLag()
}
