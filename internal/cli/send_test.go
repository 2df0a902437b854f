package cli_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/wire"
)

func numbers(from, to int) string {
	var lines strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintln(&lines, n)
	}
	return lines.String()
}

func sorted(lines string) string { return strings.Join(slices.Sorted(strings.Lines(lines)), "") }

func TestWhatIsSentIsConsumed(t *testing.T) {
	r := newRig(t)
	r.has(r.run("send orders hello --tag new --key a --key b,c --ordering-key o -p region=eu;asia -p n=1=1"), "Sent", "offset 0")
	want := admin.Content{Tag: "new", Keys: []string{"a", "b,c"}, OrderingKey: "o", Properties: map[string]string{"region": "eu;asia", "n": "1=1"}, Body: "hello"}
	consumed, listed := objects[admin.Message](r, "consume orders --count 1")[0], objects[admin.Message](r, "message list orders")[0]
	consumed.System = nil // A pull adds what clients need for tracing.
	if !reflect.DeepEqual(consumed.Content, want) || !reflect.DeepEqual(consumed, listed) {
		t.Errorf("consumed %+v\nlisted   %+v\nwant     %+v", consumed, listed, want)
	}
	r.run("send orders other --tag old")
	for _, filter := range []string{"--tag=new", "--sql=n='1=1'"} {
		if got := r.run("consume orders --until-end " + filter); got != "hello\n" {
			t.Errorf("%s let through %q", filter, got)
		}
	}
	if groups := r.run("group list"); groups != "" {
		t.Errorf("reading without a group left this behind:\n%s", groups)
	}
}

func TestLinesStayInOrderWithAnOrderingKeyOrOneQueue(t *testing.T) {
	r := newRig(t)
	r.run("topic create single --queues 1")
	for topic, flags := range map[string]string{"orders": " --ordering-key one", "single": ""} {
		r.has(r.pipe(numbers(0, 200), "send "+topic+flags), "Sent 200 messages")
		if got := r.run("consume --until-end " + topic); got != numbers(0, 200) {
			t.Errorf("%s: got %q", topic, got)
		}
	}
}

func TestSendReadsBackWhatConsumeWrites(t *testing.T) {
	r := newRig(t)
	producer := r.client()
	word := rapid.StringOfN(rapid.Rune().Filter(func(c rune) bool { return c > 2 && c != ' ' }), 1, 8, -1)
	body := rapid.OneOf(
		rapid.SliceOfN(rapid.Byte(), 1, 64),
		rapid.Map(word, func(s string) []byte { return []byte(s) }),
		rapid.Map(word, func(s string) []byte { return []byte(strings.Repeat(s, 5000)) }), // Compressed on its way.
	)
	messages := rapid.Custom(func(t *rapid.T) client.Message {
		return client.Message{
			Topic: "originals", Body: body.Draw(t, "body"), Tag: word.Draw(t, "tag"), Flag: rapid.Int32().Draw(t, "flag"),
			Keys: rapid.SliceOfN(word, 1, 3).Draw(t, "keys"), OrderingKey: word.Draw(t, "ordering key"),
			Properties: map[string]string{"p" + word.Draw(t, "name"): word.Draw(t, "value")},
		}
	})
	sent := map[string]client.Message{}
	for seed := range 200 {
		m := messages.Example(seed)
		m.Properties["seed"] = fmt.Sprint(seed)
		sent[m.Properties["seed"]] = m
		r.must(producer.SendAsync(t.Context(), m, nil))
	}
	r.must(producer.Flush(t.Context()))
	r.pipe(r.run("consume originals --until-end --json"), "send copies")
	for _, m := range objects[admin.Message](r, "message list copies --limit 0") {
		got := client.Message{Topic: "originals", Body: []byte(m.Body), Tag: m.Tag, Flag: m.Flag, Keys: m.Keys, OrderingKey: m.OrderingKey, Properties: m.Properties}
		if m.BodyEncoding == admin.Base64 {
			got.Body, _ = base64.StdEncoding.DecodeString(m.Body)
		}
		if want := sent[m.Properties["seed"]]; !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v\nwant %+v", got, want)
		}
		delete(sent, m.Properties["seed"])
	}
	if len(sent) > 0 {
		t.Errorf("%d were not copied", len(sent))
	}
}

func TestACopyIsNotHeldBackAgain(t *testing.T) {
	r := newRig(t)
	r.run("send orders late --delay 1d")
	r.broker.Advance(25 * time.Hour)
	r.pipe(r.run("consume orders --count 1 --json"), "send copy")
	if got := r.run("consume copy --until-end"); got != "late\n" {
		t.Errorf("got %q", got)
	}
}

func TestAReservedPropertyIsNotLeftOutInSilence(t *testing.T) {
	r := newRig(t)
	_, said := r.exits(0, `{"position":1,"stored":"2030-01-31T08:00:00Z","system":{"TTL":"5","WAIT":"true"},"body":"x"}`, "send", "copy")
	if r.has(said, "TTL is left out of 1 message"); strings.Contains(said, "WAIT") {
		t.Errorf("said %q", said)
	}
}

func TestConsumeGoesOnPastAnUnreadableMessage(t *testing.T) {
	r := newRig(t)
	r.run("topic create orders --queues 1")
	conn, err := r.broker.Dial(t.Context(), "tcp", r.broker.Addr())
	r.must(err)
	defer conn.Close()
	e := wire.Begin(nil, wire.Header{Code: wire.SendMessage})
	for name, value := range map[string]string{"producerGroup": "p", "topic": "orders", "queueId": "0", "sysFlag": "1", "bornTimestamp": "1", "flag": "0"} {
		e.Text(name, value)
	}
	_, err = conn.Write(e.End([]byte("no zlib")))
	r.must(err)
	r.await("it is stored", func() bool { return r.run("message list orders") != "" })
	r.run("send orders after")
	if got := r.fails("consume orders --until-end", "offset 0", "left out 1 message"); got != "after\n" {
		t.Errorf("got %q", got)
	}
}

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	r := newRig(t)
	const hostile = "\x1b]0;x\a\u009b2J\u202e\r\x7f"
	r.exits(0, "", "send", "orders", hostile+"\n\xff", "--tag", hostile, "--key", hostile, "-p", hostile+"="+hostile)
	r.exits(0, "", "send", "orders", hostile, "--tag", hostile, "--key", hostile, "--delay", "1h")
	r.exits(0, "", "send", "orders", hostile)
	id := objects[admin.Message](r, "message list orders")[0].ID
	var shown string
	for _, line := range []string{"consume orders --until-end", "message list orders", "message get orders " + id, "timer list"} {
		r.has(r.run(line), `\x1b]0;x\a\u009b2J\u202e\r\x7f`)
		shown += r.run(line) + r.run(line+" --json")
	}
	for _, args := range [][]string{{"topic", "show", hostile}, {"send", hostile, "x"}, {"timer", "recall", "orders", hostile}} {
		_, complaint := r.exits(1, "", args...)
		shown += complaint
	}
	_, complaint := r.exits(2, "", "topic", hostile)
	if shown += complaint; strings.ContainsFunc(shown, func(c rune) bool { return c != '\n' && !unicode.IsPrint(c) || c == unicode.ReplacementChar }) {
		t.Errorf("printed %q", shown)
	}
}

func TestSendStopsAtABadLine(t *testing.T) {
	r := newRig(t, apogeetest.WithoutAutoCreate())
	r.run("topic create orders")
	for _, bad := range []string{`{"body":"x"`, `{"body":""}`, `{"body":"x","properties":{"TRAN_MSG":"true"}}`} {
		_, complaint := r.exits(1, "{\"body\":\"good\"}\n\n"+bad+"\n{\"body\":\"never\"}\n", "send", "orders")
		r.has(complaint, "line 3", "the first 1 message")
	}
	if got := r.run("consume orders --until-end"); got != "good\ngood\ngood\n" {
		t.Errorf("got %q", got)
	}
	_, complaint := r.exits(1, "one\n", "send", "unknown")
	r.has(complaint, "line 1", "0 stored and 1 failed")
}

func TestSendEndsWhenInterruptedWhileItWaitsForInput(t *testing.T) {
	r := newRig(t)
	input, typing := io.Pipe()
	defer typing.Close()
	send := r.start(input, "send", "orders", "--json")
	fmt.Fprintln(typing, "first")
	r.await("the line is stored", func() bool { return send.stdout.String() != "" })
	if send.interrupt(); send.wait() != 1 {
		t.Error("an input that was not read to its end passed for a success")
	}
	r.has(send.stderr.String(), "interrupted", "the first 1 message")
}

func TestAGroupCommitsExactlyWhatItPrinted(t *testing.T) {
	r := newRig(t)
	r.pipe(numbers(0, 100), "send orders")
	printed := r.run("consume orders --group audit --count 7")
	r.has(r.run("group lag audit"), "93 messages behind")
	if printed += r.run("consume orders --group audit --count 93"); sorted(printed) != sorted(numbers(0, 100)) {
		t.Errorf("got %q", printed)
	}
}

func TestConsumeStartsWhereItIsTold(t *testing.T) {
	r := newRig(t)
	r.run("send orders early")
	r.broker.Advance(time.Hour)
	between := r.broker.Now().Add(-time.Minute).Format(time.RFC3339)
	r.run("send orders late")
	for from, want := range map[string]string{"start": "early\nlate\n", between: "late\n", "end": ""} {
		if got := r.run("consume orders --until-end --from " + from); sorted(got) != want {
			t.Errorf("from %s: got %q, want %q", from, got, want)
		}
	}

	for code, args := range [][]string{{"consume", "orders"}, {"consume", "orders", "--count", "3"}} {
		consume := r.start(nil, args...)
		r.await("both are printed", func() bool { return sorted(consume.stdout.String()) == "early\nlate\n" })
		if consume.interrupt(); consume.wait() != code {
			t.Errorf("%v exited with %d when interrupted, want %d", args, consume.wait(), code)
		}
	}
}

// consume runs a member of a group until the test ends, and counts its handler's calls.
func (r *rig) consume(group, topic string, result func(*client.Delivery) error) (*client.Consumer, *atomic.Int64) {
	r.Helper()
	var calls atomic.Int64
	config := client.ConsumerConfig{
		Group: group, Subscriptions: []client.Subscription{{Topic: topic}}, Start: client.FromStart(),
		MaxRetries: client.NoRetries, CommitInterval: 10 * time.Millisecond,
	}
	consumer, err := r.client().Consume(r.Context(), config, func(_ context.Context, m *client.Delivery) error {
		defer calls.Add(1)
		return result(m)
	})
	r.must(err)
	return consumer, &calls
}
