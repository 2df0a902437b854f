//go:build browser

package browser

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const patience = 2 * time.Minute

// costlyFeatures draw the browser's own window, or set up a new frame or process for each page.
const costlyFeatures = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI," +
	"BackForwardCache,RenderDocument,ProactivelySwapBrowsingInstance,SpareRendererForSitePerProcess,PaintHolding"

// tab is a visitor with a browser of their own, in China's time zone.
type tab struct {
	*testing.T
	ctx  context.Context
	home string
}

// openTab fails the test if a page throws, or breaks its own content security policy.
func openTab(t *testing.T, home string) *tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.NoSandbox, chromedp.DisableGPU, chromedp.Env("TZ=Asia/Shanghai"), chromedp.Flag("accept-lang", "en"),
		chromedp.StartTimeout(patience), chromedp.WSURLReadTimeout(patience), chromedp.Flag("hide-scrollbars", true),
		// Nothing leaves this machine.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-domain-reliability", true),
		chromedp.Flag("disable-features", "Translate,AutofillServerCommunication,MediaRouter,OptimizationHints,NetworkTimeServiceQuerying,"+costlyFeatures),
		chromedp.Flag("disable-software-rasterizer", true),
	)
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var listening sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		listening.Wait()
	})
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(1360, 860)); err != nil {
		t.Fatalf("cannot start Chromium: %v", err)
	}
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			// A page with an error has that error's status, which the browser logs.
			if m.IsException() || m.Type == chromedp.ConsoleError && (m.Source != "network" || strings.Contains(m.URL, "/assets/")) {
				t.Errorf("%s: %v", m.URL, m)
			}
		}
	})
	return &tab{t, ctx, home}
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		b.Fatal(err)
	}
	return value
}

func evaluate[T any](b *tab, format string, values ...any) T {
	b.Helper()
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(format, values...)))
}

// follow does what leads to another page, and returns that page's status.
func (b *tab) follow(steps ...chromedp.Action[chromedp.Void]) int64 {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, steps...)
	if err != nil {
		b.Fatalf("%v, on a page that says:\n%s", err, b.text())
	}
	return response.Status
}

func (b *tab) open(path string) {
	b.Helper()
	b.follow(chromedp.Navigate(b.home + path))
}

// press follows the first link or button of the content that has this text.
func (b *tab) press(text string) int64 {
	b.Helper()
	return b.follow(chromedp.Click(chromedp.Search(fmt.Sprintf(`(//main//*[self::a or self::button][normalize-space()=%q])[1]`, text))))
}

func (b *tab) click(selector string) {
	b.Helper()
	b.follow(chromedp.Click(chromedp.CSS(selector)))
}

// fill takes the names and values of the content's fields.
func (b *tab) fill(pairs ...string) {
	b.Helper()
	for i := 0; i < len(pairs); i += 2 {
		evaluate[string](b, `document.querySelector("main [name=%s]").value = %q`, pairs[i], pairs[i+1])
	}
}

func (b *tab) tick() {
	b.Helper()
	run(b, chromedp.Click(chromedp.CSS("main [type=checkbox][required]")))
}

func (b *tab) text() string {
	b.Helper()
	return evaluate[string](b, `document.body.innerText`)
}

func (b *tab) address() string {
	b.Helper()
	return evaluate[string](b, `location.pathname + location.search`)
}

func (b *tab) shows(texts ...string) {
	b.Helper()
	page := b.text()
	for _, text := range texts {
		if !strings.Contains(page, text) {
			b.Fatalf("%s lacks %q:\n%s", b.address(), text, page)
		}
	}
}

// await waits for a page that refreshes itself.
func (b *tab) await(text string) {
	b.Helper()
	b.until(text, func() {})
}

// awaitReloading waits for one that does not.
func (b *tab) awaitReloading(text string) {
	b.Helper()
	b.until(text, func() { b.follow(chromedp.Reload()) })
}

func (b *tab) until(text string, again func()) {
	b.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); again() {
		if strings.Contains(b.text(), text) {
			return
		}
		time.Sleep(500 * time.Millisecond)
	}
	b.shows(text)
}

func (b *tab) signIn(key, secret string) int64 {
	b.Helper()
	b.fill("key", key, "secret", secret)
	return b.press("Sign in")
}
