package console

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strings"
	"testing"
)

func FuzzBodiesAreShownUnchangedAndSmall(f *testing.F) {
	for _, seed := range []string{
		``, `{"a":[1.10,-0,1e400,"\"x\":",true]}`, `{"a":1}{`, "{}\v", "\x00\xff", "多\n行", strings.Repeat("[", 9000) + strings.Repeat("]", 9000),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		b := present(raw, "")
		var shown bytes.Buffer
		for _, p := range b.Pieces {
			shown.WriteString(p.Text)
		}
		if shown.Len() > 2*maxIndented {
			t.Fatalf("%d bytes are shown as %d", len(raw), shown.Len())
		}
		var got, want bytes.Buffer
		if b.As == asJSON && (json.Compact(&got, shown.Bytes()) != nil || json.Compact(&want, raw) != nil || got.String() != want.String()) ||
			b.As == asText && !b.Cut && !bytes.Equal(shown.Bytes(), raw) {
			t.Fatalf("%q is shown as %q", raw, shown.Bytes())
		}
	})
}

func FuzzTheWayBackStaysOnThisSite(f *testing.F) {
	for _, seed := range []string{"/topics?q=a", "//elsewhere.test", `/\elsewhere.test`, "/\t/elsewhere.test", "http://elsewhere.test/", "/./\\x", "/.//x"} {
		f.Add(seed)
	}
	home := must(url.Parse("http://console.test/sign-in"))
	f.Fuzz(func(t *testing.T, address string) {
		// Browsers drop tabs and line breaks, and take a backslash for a slash.
		read := strings.NewReplacer("\t", "", "\n", "", "\r", "", `\`, "/").Replace(local(address))
		if to, err := home.Parse(read); strings.HasPrefix(read, "//") || err == nil && to.Host != home.Host {
			t.Fatalf("%q leads to %q", address, read)
		}
	})
}
