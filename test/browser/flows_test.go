//go:build browser

package browser

import (
	"net/http"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/apogeemq/apogee/client"
)

func keyboard(_ *shop, b *tab) {
	b.open("/timers")
	b.follow(chromedp.KeyEvent("gg"))
	b.follow(chromedp.KeyEvent("jj\r"))
	if at := b.address(); at != "/groups/billing" {
		b.Errorf("g g j j Enter leads to %s", at)
	}
	run(b, chromedp.KeyEvent("/"))
	evaluate[string](b, `document.activeElement.value = ""`) // Unlike a keyboard, the driver types even a key that a page has taken.
	b.follow(chromedp.KeyEvent(troubledOrder + "\r"))
	b.awaitReloading("Filtered out")
	b.shows("Given up as a dead letter", "total > 500", "The group is paused.")

	b.click(`a[href$="group=billing"]`)
	b.press("Deliver again")
	b.shows("on its way")
	b.awaitReloading("Queued again by hand")
}

func hostileMessage(_ *shop, b *tab) {
	const markup = `"><img/src=x/onerror=document.title='run'></textarea><script>document.title='run'</script>`
	b.open("/topics/price-changes/send")
	b.fill("body", markup, "tag", markup, "keys", markup, "properties", "note="+markup)
	b.press("Send")
	b.shows("The message is stored.")
	for _, next := range []string{"Trace", "price-changes", "Browse", ""} {
		if evaluate[int](b, `document.querySelectorAll("main img, main script").length`) > 0 {
			b.Fatalf("%s has made markup of a message", b.address())
		}
		if next != "Browse" {
			b.shows(markup)
		}
		if next != "" {
			b.press(next)
		}
	}
}

func liveTail(s *shop, b *tab) {
	b.open("/messages?topic=price-changes")
	b.press("Live tail")
	_, err := s.checkout.Send(b.Context(), client.Message{Topic: "price-changes", Body: []byte("CUP-SET-4 <b>49.00</b>")})
	if err != nil {
		b.Fatal(err)
	}
	b.await("CUP-SET-4 <b>49.00</b>")
}

func resetByTime(_ *shop, b *tab) {
	b.open("/groups/analytics/reset")
	b.fill("topic", "orders", "time", "2100-01-01T08:00")
	b.press("Preview")
	if link := b.address(); !strings.Contains(link, "time=2100-01-01T00%3A00%3A00.000Z") {
		b.Fatalf("8:00 in Shanghai is not midnight in UTC in %s", link)
	}
	if shown := evaluate[string](b, `document.querySelector("[name=time]").value`); shown != "2100-01-01T08:00" {
		b.Errorf("the link's time is shown as %s", shown)
	}
	b.press("Reset to these offsets")
	b.shows("The offsets are reset.")
	b.open("/search?q=" + troubledOrder)
	b.awaitReloading("Reset by admin")

	// A browser without scripts makes links without a zone.
	b.open("/messages?topic=orders&since=2100-01-01T00:00")
	if shown := evaluate[string](b, `document.querySelector("[name=since]").value`); shown != "2100-01-01T08:00" {
		b.Errorf("midnight without a zone is shown as %s", shown)
	}
}

func replay(_ *shop, b *tab) {
	b.open("/dead-letters/warehouse")
	b.press("Replay")
	b.fill("count", "4", "rate", "2")
	b.press("Replay")
	b.await("Finished")
	b.shows("4 of 4")
	b.look("replayed")
	b.press("Dismiss")
	if strings.Contains(b.text(), "Replaying") {
		b.Error("a replay stays after it is dismissed")
	}
}

func settle(_ *shop, b *tab) {
	b.open("/search?q=timeout-100203")
	b.press("Recall")
	b.look("recall")
	b.press("Recall")
	b.shows("The message is recalled.")
	if strings.Contains(b.text(), "timeout-100203") {
		b.Error("the timer is still listed")
	}
	b.open("/search?q=refund-7001")
	b.press("Commit")
	b.press("Commit")
	b.open("/messages?topic=payments&key=refund-7001")
	b.shows("-59.90")
	b.open("/search?q=refund-7002")
	b.press("Roll back")
	b.press("Roll back")
	b.open("/search?q=refund-7002")
	b.awaitReloading("Its transaction was rolled back")
}

func fromEmptyToClosed(b *tab) {
	b.open("/")
	b.shows("The broker is ready")
	b.look("empty")
	b.press("New topic")
	b.fill("name", "greetings")
	b.press("Create")
	b.shows("The topic is ready.")

	b.click("a.who")
	b.press("New account")
	b.fill("name", "admin")
	b.tick()
	b.press("Create")
	b.look("key")
	key, secret := evaluate[string](b, `document.getElementById("key").value`), evaluate[string](b, `document.getElementById("secret").value`)
	b.click(".who button")

	b.open("/topics/greetings")
	if status := b.signIn(key, "wrong"); status != http.StatusUnauthorized {
		b.Errorf("a wrong secret gets status %d", status)
	}
	b.signIn(key, secret)
	b.press("Delete")
	b.fill("confirm", "greeting")
	b.press("Delete topic")
	b.shows("Nothing was changed.")
	b.fill("confirm", "greetings")
	b.press("Delete topic")
	b.shows("The topic is deleted.", "No topics yet")
	b.open("/audit?account=admin")
	b.shows("topics/greetings")
}
