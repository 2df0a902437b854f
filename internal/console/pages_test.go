package console_test

import (
	"archive/zip"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/server"
)

// walk gathers what matches on a page and on all that follow it.
func (v *visitor) walk(path, pattern string) (found []string) {
	for next := []string{path}; len(next) > 0; {
		p := v.get(next[0]).is(http.StatusOK)
		found, next = append(found, p.all(pattern)...), p.all(`rel="next"[^>]* href="([^"]*)"`)
	}
	return found
}

func (v *visitor) connect() *client.Client {
	c, err := client.New(v.server.Addresses().NameServer.String(), client.WithLogger(slog.New(slog.DiscardHandler)), client.WithSendTimeout(patience))
	v.must(err)
	v.Cleanup(func() { c.Close() })
	return c
}

func TestPagesListEachThingOfEveryBrokerGroupOnce(t *testing.T) {
	a, b := twoMasters(t)
	a.post("/new/topic", "name", "orders", "queues", "3", "readable", "on", "writable", "on").has("Queues 6")
	var bodies, groups []string
	for n := range 130 {
		bodies, groups = append(bodies, fmt.Sprintf("body-%03d", n)), append(groups, fmt.Sprintf("group-%03d", n))
		to := []*visitor{a, a, b}[n%3]
		to.send("orders", admin.Send{Body: bodies[n], Keys: []string{"k"}})
		to.send("orders", admin.Send{Body: "later", Keys: []string{bodies[n]}, Delay: admin.Duration(60 * patience)})
		to.call(http.MethodPut, "groups/"+groups[n], admin.GroupChange{})
		if n%2 == 0 {
			b.call(http.MethodPut, "groups/"+groups[n], admin.GroupChange{})
		}
	}
	for _, path := range []string{"/messages?topic=orders", "/messages?topic=orders&order=oldest", "/messages?topic=orders&key=k", "/timers"} {
		if got := slices.Sorted(slices.Values(a.walk(path, `>(body-\d+)<`))); !slices.Equal(got, bodies) {
			t.Errorf("%s lists %v", path, got)
		}
	}
	if times := a.walk("/messages?topic=orders", `datetime="([^"]*)"`); !slices.IsSortedFunc(times, func(x, y string) int { return strings.Compare(y, x) }) {
		t.Errorf("the newest is not first in %v", times)
	}
	if got := a.walk("/groups", `>(group-\d+)<`); !slices.Equal(got, groups) {
		t.Errorf("the groups are %v", got)
	}
	if got := a.walk("/groups?q=P-12", `>(group-\d+)<`); !slices.Equal(got, groups[120:]) {
		t.Errorf("the filter leaves %v", got)
	}

	a.post("/topics/orders/resize", "queues", "5", "confirm", "yes")
	a.await("/topics/orders", "Finished")
	a.get("/topics/orders").has("Queues 10")

	b.must(b.server.Close())
	a.get("/groups").is(http.StatusOK).has("group-000")
}

func TestABurstIsBrowsedBackwardsWhole(t *testing.T) {
	v := alone(t)
	c := v.connect()
	var want []string
	for batch := range 6 { // Each batch has one time, so pages end in the middle of one.
		var messages []client.Message
		for n := range 37 {
			want = append(want, fmt.Sprintf("body-%d%02d", batch, n))
			messages = append(messages, client.Message{Topic: "orders", Body: []byte(want[len(want)-1])})
		}
		_, err := c.SendBatch(t.Context(), messages...)
		v.must(err)
	}
	if got := slices.Sorted(slices.Values(v.walk("/messages?topic=orders", `>(body-\d+)<`))); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	v.get("/messages?topic=orders&before=2000-01-01T00:00:00Z").has("No messages")
	v.get("/messages?topic=orders&since=2100-01-01T00:00:00Z").has("No messages")
	v.get("/messages?topic=orders&since=yesterday").is(http.StatusBadRequest).has("is not a date")
}

func TestAResetMakesTheMovesOfItsPreview(t *testing.T) {
	v := alone(t)
	v.furnish()
	preview := v.get("/groups/spies/reset?topic=secrets&to=end").has("Would be skipped 1")
	v.send("secrets", admin.Send{Body: "sent while the operator thinks"})
	v.post("/groups/spies/reset", "plan", preview.plan(), "confirm", "yes").has("The offsets are reset.", "Lag in messages 1")
	v.post("/groups/spies/pause", "confirm", "yes").has("Paused")
	v.post("/groups/spies/resume").has("Offline")
	v.post("/groups/spies/settings", "retries", "3", "delays", "1s, 2d")
	v.get("/groups/spies/settings").first(`value="(1s, 48h0m0s)"`)
	v.post("/groups/spies/delete", "confirm", "spies").has("No groups yet")
}

func TestFreeingDiskSpaceLosesWhatItsPreviewSays(t *testing.T) {
	t.Parallel()
	v := startDurable(t, func(c *server.Config) { c.SegmentSize = 64 << 10 })
	v.furnish()
	v.post("/groups/spies/reset", "plan", v.get("/groups/spies/reset?topic=secrets&to=start").plan(), "confirm", "yes")
	const sent = 20
	for range sent - 1 {
		v.send("secrets", admin.Send{Body: strings.Repeat("x", 10<<10)})
	}
	v.get("/cluster/free?before=2000-01-01T00:00:00Z").has("No closed segment is that old.")
	preview := v.get("/cluster/free?before=2100-01-01T00:00:00Z")
	lost, err := strconv.Atoi(preview.first(`would be lost: (\d+)`))
	if err != nil || lost == 0 {
		t.Fatalf("the preview loses %d (%v)", lost, err)
	}
	for range 10 { // These close a segment that the preview has not shown.
		v.send("secrets", admin.Send{Body: strings.Repeat("x", 10<<10)})
	}
	// The same segment numbers, in the preview of a log that this one has replaced.
	stale := regexp.MustCompile(`"through":"\d{4}`).ReplaceAllString(preview.plan(), `"through":"2001`)
	v.post("/cluster/free", "plan", stale, "confirm", "yes").is(http.StatusBadRequest).has("newer messages than the preview")
	v.get("/groups/spies").has(fmt.Sprint("Lag in messages ", sent+10, " "))
	v.post("/cluster/free", "plan", preview.plan(), "confirm", "yes").has("The oldest messages are deleted.")
	v.get("/groups/spies").has(fmt.Sprint("Lag in messages ", sent+10-lost, " "))
	v.get("/timers").has("plan-9")
}

func TestAFormKeepsWhatTheBrokerRefuses(t *testing.T) {
	v := alone(t)
	v.furnish()
	for _, bad := range [][2]string{
		{"properties", "DELAY=3"}, {"properties", "no sign"}, {"tag", "a\x02KEYS\x01b"}, {"encoding", "base64"}, {"delay", "41d"}, {"delay", "soon"}, {"queue", "-1"},
	} {
		v.post("/topics/secrets/send", "broker", "broker-a", "body", "my draft", bad[0], bad[1]).is(http.StatusBadRequest).has("my draft")
	}
	v.get("/topics/secrets").has("Messages kept 1 ")
	v.post("/topics/secrets/send", "broker", "broker-a", "body", "AP8Q", "encoding", "base64").has("00 ff 10")
}

func TestASendThatIsDeduplicatedSaysSo(t *testing.T) {
	v := alone(t)
	v.post("/new/topic", "name", "payments", "queues", "1", "readable", "on", "writable", "on", "dedup", "payment", "window", "1h")
	v.post("/topics/payments/send", "broker", "broker-a", "body", "ten yuan", "properties", "payment=7").has("The message is stored.")
	v.post("/topics/payments/send", "broker", "broker-a", "body", "ten yuan", "properties", "payment=7").has("Nothing was stored")
}

// giveUpOnOrders makes dead letters of them, for the group billing.
func (v *visitor) giveUpOnOrders(c *client.Client, count int) {
	config := client.ConsumerConfig{Group: "billing", Subscriptions: []client.Subscription{{Topic: "orders"}}, Start: client.FromStart()}
	consumer, err := c.Consume(v.Context(), config, func(context.Context, *client.Delivery) error { return client.DeadLetter(errors.New("no")) })
	v.must(err)
	v.await("/dead-letters", fmt.Sprint("billing ", count))
	v.must(consumer.Close(v.Context()))
}

func TestAReplayEndsWithItsAccountsRight(t *testing.T) {
	v := alone(t)
	const letters = 200 // They would take longer than the test waits.
	c := v.connect()
	_, err := c.SendBatch(t.Context(), slices.Repeat([]client.Message{{Topic: "orders", Body: []byte("x")}}, letters)...)
	v.must(err)
	v.giveUpOnOrders(c, letters)
	rule, err := auth.ParseRule("allow all topic,group *")
	v.must(err)
	v.addAccounts(operator, auth.Account{Name: "shop", Role: auth.RoleMain, Rules: []auth.Rule{rule}})
	shop := v.as("shop")
	shop.post("/dead-letters/billing/replay", "count", fmt.Sprint(letters), "rate", "2", "confirm", "yes").has("Replaying")
	v.call(http.MethodPatch, "accounts/shop", admin.AccountChange{Rules: &[]auth.Rule{}})
	shop.await("/jobs", "Dismiss").has("no right")
}

func TestDeadLettersAreExportedAsTextAndReplayedUntilStopped(t *testing.T) {
	v := alone(t)
	bodies, c := []string{"=1+1", "0012345678901234567890", " <b>&amp;</b>\r\n1-2 ", "_x0041_\x07"}, v.connect()
	for _, body := range bodies {
		_, err := c.Send(t.Context(), client.Message{Topic: "orders", OrderingKey: "one", Body: []byte(body)})
		v.must(err)
	}
	v.giveUpOnOrders(c, len(bodies))

	if lines := v.get("/dead-letters/billing/export").html; strings.Count(lines, "\n") != len(bodies) {
		t.Errorf("the export is %s", lines)
	}
	cells := v.readSheet(v.get("/dead-letters/billing/export?format=xlsx").html)
	for _, want := range append(bodies[:3], "_x005F_x0041__x0007_") {
		if !slices.Contains(cells, want) {
			t.Errorf("no cell has %q in %q", want, cells)
		}
	}

	v.post("/dead-letters/billing/replay", "count", "4", "rate", "0.001", "confirm", "yes")
	job := v.await("/topics", "1 of 4").first(`action="(/jobs/[^"]*)"`)
	v.post("/dead-letters/billing/replay", "count", "4", "rate", "0.001", "confirm", "yes").has("That is running already.")
	v.post(job)
	v.await("/dead-letters", "Stopped").has("billing 3 1")
	v.post("/dead-letters/billing/replay", "count", "9", "rate", "1000", "confirm", "yes")
	v.await("/topics", "3 of 3")
}

// readSheet returns the cells, and fails if one is not typed as text.
func (v *visitor) readSheet(workbook string) (texts []string) {
	archive, err := zip.NewReader(strings.NewReader(workbook), int64(len(workbook)))
	v.must(err)
	content, err := fs.ReadFile(archive, "xl/worksheets/sheet1.xml")
	v.must(err)
	var sheet struct {
		Cells []struct {
			Type string `xml:"t,attr"`
			Text string `xml:"is>t"`
		} `xml:"sheetData>row>c"`
	}
	v.must(xml.Unmarshal(content, &sheet))
	for _, cell := range sheet.Cells {
		if texts = append(texts, cell.Text); cell.Type != "inlineStr" {
			v.Errorf("%q has the type %q", cell.Text, cell.Type)
		}
	}
	return texts
}
