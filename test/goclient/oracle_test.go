//go:build java

package goclient

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
)

// oracle gathers questions for testdata/Oracle.java, so that one JVM answers all.
type oracle struct {
	*testing.T
	questions bytes.Buffer
	checks    []func(answer string)
}

func (o *oracle) ask(question string, input []byte, check func(answer string)) {
	fmt.Fprintln(&o.questions, question, base64.StdEncoding.EncodeToString(input))
	o.checks = append(o.checks, check)
}

func TestJavaAgreesOnHashesCompressionIDsAndTraces(t *testing.T) {
	t.Parallel()
	s, err := running["apogee"]()
	require.NoError(t, err)
	o := &oracle{T: t}
	o.askAboutHashes()
	o.askAboutCompression(s)
	o.askAboutTraces(s)

	classpath, err := harness.RocketMQClasspath(t.Context())
	require.NoError(t, err)
	java := exec.CommandContext(t.Context(), "java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-Duser.home="+t.TempDir(), "-cp", classpath, "testdata/Oracle.java")
	java.Stdin, java.Stderr = &o.questions, t.Output()
	out, err := java.Output()
	require.NoError(t, err)
	for line := range strings.Lines(string(out)) {
		if encoded, is := strings.CutPrefix(line, "answer "); is {
			answer, err := base64.StdEncoding.DecodeString(encoded)
			require.NoError(t, err)
			o.checks[0](string(answer))
			o.checks = o.checks[1:]
		}
	}
	require.Empty(t, o.checks)
}

func (o *oracle) askAboutHashes() {
	same := func(javaType string, selector client.Selector, key string) {
		var route client.Route
		var ours string
		for id := range 16 {
			route.Queues = append(route.Queues, client.Queue{ID: id})
			q, err := selector(&client.Message{OrderingKey: key}, route)
			require.NoError(o, err)
			ours += strconv.Itoa(q.ID) + " "
		}
		o.ask(javaType, []byte(key), func(answer string) { assert.Equal(o, answer, ours, "%s %s", javaType, key) })
	}
	// The first one's hash is the least int, which has no absolute value.
	for _, key := range []string{"polygenelubricants", "a", "订单-1", "😀 é", "\x00"} {
		same("String", client.HashString, key)
	}
	numbers := []int64{0, 1, -1, math.MinInt32, math.MaxInt32, math.MinInt64, math.MaxInt64}
	for random := rand.New(rand.NewPCG(1, 2)); len(numbers) < 200; {
		numbers = append(numbers, int64(random.Uint64())>>random.IntN(64))
	}
	for _, n := range numbers {
		same("String", client.HashString, fmt.Sprint("order-", n))
		same("Integer", client.HashInteger, fmt.Sprint(int32(n)))
		same("Long", client.HashLong, fmt.Sprint(n))
	}
}

func (o *oracle) askAboutCompression(s *server) {
	body := []byte(strings.Repeat("a body that shrinks ", 20_000))
	for name, kind := range map[string]client.Compression{"ZLIB": client.Zlib, "LZ4": client.LZ4, "ZSTD": client.Zstd} {
		for _, body := range [][]byte{body, body[:5000]} {
			sent := time.Now()
			r, err := s.client(o.T, client.WithCompression(kind, 0)).Send(o.Context(), client.Message{Topic: "compressed", Body: body})
			require.NoError(o, err)
			position, err := strconv.ParseInt(r.OffsetID[16:], 16, 64)
			require.NoError(o, err)
			reply, err := harness.Request(o.Context(), s.broker, wire.ViewMessage, harness.Fields{"offset": position})
			require.NoError(o, err)
			stored, _, err := message.Cut(reply.Body)
			require.NoError(o, err)
			require.Less(o, len(stored), len(body))

			o.ask("body", stored, func(answer string) { assert.True(o, answer == string(body), "Java reads our %s", name) })
			o.ask(name, body, func(answer string) {
				inflated, err := new(message.Inflater).Inflate([]byte(answer), stored.SysFlag(), len(body))
				assert.True(o, bytes.Equal(inflated, body), "we read Java's %s: %v", name, err)
			})
			o.ask("time", []byte(r.ID), func(answer string) {
				millis, _ := strconv.ParseInt(answer, 10, 64)
				assert.WithinDuration(o, sent, time.UnixMilli(millis), patience)
			})
		}
	}
}

func (o *oracle) askAboutTraces(s *server) {
	topic, traces, handled := s.topic(o.T, 1), s.topic(o.T, 1), make(chan struct{}, 16)
	c := s.client(o.T, client.WithTrace(traces), client.WithProducerGroup("shop"),
		client.WithChecker(func(context.Context, *client.Delivery) (client.Outcome, error) { return client.Commit, nil }))
	_, _, err := c.SendTransaction(o.Context(), client.Message{Topic: topic, Body: []byte("x"), ID: "id", Keys: []string{"key"}},
		func(context.Context, client.Receipt) (client.Outcome, error) { return client.Commit, nil })
	require.NoError(o, err)
	_, err = c.Consume(o.Context(), client.ConsumerConfig{Group: "traced", Subscriptions: []client.Subscription{{Topic: topic}}, Start: client.FromStart()},
		func(context.Context, *client.Delivery) error { handled <- struct{}{}; return nil })
	require.NoError(o, err)
	<-handled
	require.NoError(o, c.Close())
	records := strings.Join(bodyTexts(awaitUntil(o.T, s.client(o.T), traces, func(got []*client.Delivery) bool {
		return strings.Contains(strings.Join(bodyTexts(got), ""), "SubAfter")
	})), "")
	o.ask("trace", []byte(records), func(answer string) {
		assert.Equal(o, "Pub shop id key\nEndTransaction shop id key\nSubBefore traced id key\nSubAfter traced id key\n", answer)
	})
}
