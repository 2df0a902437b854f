//go:build browser

package browser

import (
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

var (
	pictures = flag.String("pictures", "", "a directory for a screenshot of every page")
	trading  = flag.Duration("trading", 0, "how long the shop trades first, to fill the charts")
)

// look checks what must hold for every page.
func (b *tab) look(name string) {
	b.Helper()
	faults := evaluate[[]string](b, `[
		document.documentElement.scrollWidth > innerWidth && "is wider than the window",
		document.querySelectorAll("h1").length !== 1 && "needs one heading",
		/%%!|<no value>/.test(document.body.innerText) && "has a text with the wrong values",
		...[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].map((f) => !f.labels.length && !f.ariaLabel && "has no label for " + f.name),
		...performance.getEntriesByType("resource").map((r) => !r.name.startsWith(location.origin) && "loads " + r.name),
	].filter(Boolean)`)
	for _, fault := range faults {
		b.Errorf("%s %s", b.address(), fault)
	}
	if *pictures != "" {
		if err := os.WriteFile(filepath.Join(*pictures, name+".png"), run(b, chromedp.FullScreenshot(100)), 0o600); err != nil {
			b.Fatal(err)
		}
	}
}

// One browser serves all parts, since starting it is dear. The shop's charts fill during the first.
func TestTheConsoleInABrowser(t *testing.T) {
	s := openShop(t)
	b := openTab(t, homeOf(s.server))
	t.Run("from an empty broker to a closed one", func(t *testing.T) { fromEmptyToClosed(&tab{t, b.ctx, homeOf(startBroker(t))}) })
	b.open("/")
	b.signIn(s.operator.ID, string(s.operator.Secret))
	if *trading > 0 {
		s.trade()
		time.Sleep(*trading)
	}
	b.open("/dead-letters/warehouse")
	b.awaitReloading("30 waiting")
	for _, part := range []struct {
		name string
		test func(*shop, *tab)
	}{
		{"every page", everyPage},
		{"keyboard", keyboard},
		{"message text stays text", hostileMessage},
		{"live tail", liveTail},
		{"reset with a shared link", resetByTime},
		{"replay", replay},
		{"timers and transactions", settle},
		{"dark and Chinese", darkAndChinese},
	} {
		t.Run(part.name, func(t *testing.T) { part.test(s, &tab{t, b.ctx, b.home}) })
	}
}

func everyPage(_ *shop, b *tab) {
	b.open("/")
	b.await("99th percentile")
	b.look("overview")
	for _, page := range []struct{ name, path, text string }{
		{"journey", "/search?q=" + troubledOrder, "Given up as a dead letter"},
		{"journey-timed", "/search?q=timeout-100203", "Waiting for its time"},
		{"journey-unknown", "/search?q=order-1", "No message with this key"},
		{"topics", "/topics", "Deduplicated by paymentId"},
		{"topic", "/topics/orders", "fraud-check"},
		{"topic-new", "/new/topic", "Queues on each broker group"},
		{"topic-send", "/topics/orders/send", "Properties"},
		{"topic-delete", "/topics/orders/delete", "cannot be undone"},
		{"groups", "/groups", "Paused"},
		{"group", "/groups/billing", "billing-e21a@1"},
		{"group-behind", "/groups/analytics", "Resume"},
		{"group-reset", "/groups/analytics/reset?topic=orders&to=end", "Would be skipped"},
		{"messages-none", "/messages", "Choose a topic"},
		{"messages", "/messages?topic=orders", "customer-"},
		{"dead-letter-groups", "/dead-letters", "warehouse"},
		{"dead-letters", "/dead-letters/warehouse", troubledOrder},
		{"timers", "/timers", "timeout-100203"},
		{"transactions", "/transactions?state=open", "refund-7001"},
		{"doctor", "/doctor", "More members than queues"},
		{"cluster", "/cluster", "Leader"},
		{"free", "/cluster/free?before=2100-01-01T00:00:00Z", "analytics"},
		{"accounts", "/accounts", "shop:returns"},
		{"account", "/accounts/shop:returns", "Access keys"},
		{"account-new", "/new/account", "Rules"},
		{"audit", "/audit", "topics/orders"},
		{"trouble", "/topics/odres", "There is no such topic"},
		{"sign-in", "/sign-in", "Access key"},
	} {
		b.open(page.path)
		b.awaitReloading(page.text)
		b.look(page.name)
	}
	for _, message := range []struct{ name, query, text string }{
		{"message", "topic=orders&key=" + troubledOrder, `"total": 129.90`},
		{"message-binary", "topic=receipts", "25 50 44 46"},
	} {
		b.open("/messages?" + message.query)
		b.click("#messages td a")
		b.shows(message.text)
		b.look(message.name)
	}
	run(b, chromedp.EmulateViewport(400, 800))
	b.open("/search?q=" + troubledOrder)
	b.look("narrow")
	run(b, chromedp.EmulateViewport(1360, 860))
}

func darkAndChinese(_ *shop, b *tab) {
	background := func() string { return evaluate[string](b, `getComputedStyle(document.body).backgroundColor`) }
	b.open("/search?q=" + troubledOrder)
	light := background()
	b.click("[name=theme][value=dark]")
	if background() == light {
		b.Errorf("the page stays %s", light)
	}
	b.click("[name=language]")
	b.shows("转入死信", troubledOrder)
	b.look("journey-zh")
	b.open("/")
	b.shows("每秒消息数")
	b.look("overview-zh")
	b.open("/messages?topic=orders")
	b.look("messages-zh")
}
