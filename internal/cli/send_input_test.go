package cli

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func bodiesOf(input io.Reader, form string) (bodies []string, err error) {
	for d, err := range readDrafts(input, form) {
		if err != nil {
			return bodies, err
		}
		bodies = append(bodies, string(d.body))
	}
	return bodies, nil
}

func TestInputIsReadInItsForm(t *testing.T) {
	for _, c := range []struct {
		form, input string
		want        []string
	}{
		{inputAuto, "a\r\n\r\n b \nc", []string{"a", " b ", "c"}},
		{inputAuto, "\ufeff{\"body\":\"é\"}\r\n", []string{"é"}},
		{inputAuto, "\xff\xfea\x00\xe9\x00\r\x00\n\x00", []string{"aé"}},
		{inputAuto, "\xc4\xe3\xba\xc3\n", []string{"\xc4\xe3\xba\xc3"}},
		{inputAuto, `{"id":1,"request":{"body":"x"}}`, []string{`{"id":1,"request":{"body":"x"}}`}},
		{inputAuto, `{"tag":"t","body":{"n": 1.10}}`, []string{`{"n": 1.10}`}},
		{inputAuto, `{"body":"/wA=","bodyEncoding":"base64"}`, []string{"\xff\x00"}},
		{inputAuto, "", nil},
		{inputLines, `{"body":"x"}`, []string{`{"body":"x"}`}},
		{inputJSON, `{"id":"1","body":"x"}`, []string{"x"}},
		{inputWhole, "\ufeffa\r\n\n", []string{"\ufeffa\r\n\n"}},
	} {
		if got, err := bodiesOf(strings.NewReader(c.input), c.form); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s %q: got %q, %v; want %q", c.form, c.input, got, err, c.want)
		}
	}
}

func TestDoubtfulInputIsRefusedWithItsCause(t *testing.T) {
	for input, want := range map[string]string{
		`{"id":"7","body":"a comment"}`:         "--input lines",
		`{"body":"x","tags":"t"}`:               `unknown field "tags"`,
		`{"body":"x","keys":"k"}`:               "field keys cannot be a JSON string",
		`{"body":"x"} {"body":"y"}`:             "not one whole object",
		`[{"body":"x"}]`:                        "jq -c",
		"{\n  \"body\": \"x\"\n}":               "jq -c",
		"a\x00b\x00\n\x00":                      "UTF-16",
		"{\"body\":\"\xe9\"}":                   "not UTF-8",
		"// saved\n{\"body\":\"x\"}":            "line 1: this is plain text",
		"a\rb\r":                                "carriage return",
		`{"body":null}`:                         "no body",
		`{"body":"!","bodyEncoding":"base64"}`:  "base64",
		`{"body":"00","bodyEncoding":"hex"}`:    "must be base64",
		"{\"body\":\"x\"}\nplain":               "line 2",
		"{\"body\":\"x\"}\n{\"body\":\"y\"} {}": "more follows",
	} {
		if _, err := bodiesOf(strings.NewReader(input), inputAuto); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", input, err, want)
		}
	}
}

func TestLinesAreNotKeptBackForWhatMayFollow(t *testing.T) {
	input, typing := io.Pipe()
	defer typing.Close()
	next, stop := iter.Pull2(readDrafts(input, inputAuto))
	defer stop()
	go fmt.Fprintln(typing, "a")
	if d, err, _ := next(); err != nil || string(d.body) != "a" {
		t.Fatalf("got %q, %v", d.body, err)
	}
	go fmt.Fprintln(typing, `{"body":"x"}`)
	if _, err, _ := next(); err == nil || !strings.Contains(err.Error(), "line 2: this describes a message") {
		t.Errorf("got %v", err)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte{'x'}, len(p))), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	for _, form := range []string{inputLines, inputWhole} {
		if _, err := bodiesOf(endless{}, form); err == nil || !strings.Contains(err.Error(), "4 MiB") {
			t.Errorf("%s: got %v", form, err)
		}
	}
}

func TestTimesAreReadInOneWayOrRefused(t *testing.T) {
	utc, local := time.Date(2030, 1, 31, 8, 0, 0, 0, time.UTC), time.Date(2030, 1, 31, 8, 0, 0, 0, time.Local)
	for text, want := range map[string]time.Time{
		"2030-01-31T16:00:00+08:00": utc, "2030-01-31 08:00:00 UTC": utc, "1896076800": utc, "1896076800000": utc,
		"2030-01-31 08:00": local, "2030/01/31 08:00:00": local, "20300131080000": local, "2030-01-31T08:00": local,
		"01/02/2030": {}, "1.2.2030": {}, "2030-01-31 08:00:00 XYZ": {}, "2030": {}, "08:00": {}, "2030-02-30": {}, "": {}, "0001-01-01T00:00:00Z": {},
	} {
		if got, err := parseMoment(text); !got.Equal(want) || (err != nil) != want.IsZero() {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func FuzzInput(f *testing.F) {
	f.Add([]byte("a\r\nb"))
	f.Add([]byte(`{"body":"/wA=","bodyEncoding":"base64","keys":["k"],"position":1,"stored":"2030-01-31T08:00:00Z"}`))
	f.Fuzz(func(t *testing.T, input []byte) {
		bodies, _ := bodiesOf(bytes.NewReader(input), inputAuto)
		for _, body := range bodies {
			if shown := printable(body); !utf8.ValidString(shown) || strings.ContainsFunc(shown, steersTerminal) {
				t.Errorf("%q is shown as %q", body, shown)
			}
		}
	})
}

func FuzzPlace(f *testing.F) {
	for _, seed := range []string{"start", "1d12h", "2030-01-31 08:00", "Jan 31, 2030 8:00:00 AM", "2030年01月31日"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var p place
		if p.UnmarshalText([]byte(text)) == nil && p.end == "" {
			if back, err := time.Parse(time.RFC3339, p.String()); err != nil || !back.Equal(p.at) {
				t.Errorf("%q reaches the API as %q: %v", text, p, err)
			}
		}
	})
}
