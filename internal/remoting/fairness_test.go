package remoting

import (
	"strconv"
	"testing"
	"testing/synctest"
)

func TestOneTenantsSearchesDoNotKeepAnothersWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, slow, served := searches{running: make(chan struct{}, maxSearches)}, make(chan struct{}), make(chan struct{}, 1)
		defer close(slow)
		for range 100 {
			go s.run("noisy", func() { <-slow })
		}
		synctest.Wait()
		go s.run("quiet", func() { served <- struct{}{} })
		if synctest.Wait(); len(served) == 0 {
			t.Error("the quiet tenant waits")
		}
	})
}

func TestOneTenantsRequestsDoNotEvictAnothers(t *testing.T) {
	var a askers
	a.note([]byte("pending"), "shop:till", "shop")
	const last = 2 * maxAskers
	for n := range last + 1 {
		a.note([]byte(strconv.Itoa(n)), "noisy:"+strconv.Itoa(n%2), "noisy")
	}
	for correlation, want := range map[string]string{"pending": "shop:till", "0": "", strconv.Itoa(last): "noisy:0"} {
		if got := a.of([]byte(correlation)); got != want {
			t.Errorf("request %s is of %q, want %q", correlation, got, want)
		}
	}
	if len(a.accounts) > maxAskers {
		t.Errorf("%d requests are remembered", len(a.accounts))
	}
}
