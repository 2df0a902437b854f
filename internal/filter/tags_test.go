package filter_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/message"
)

func selects(f filter.Filter, p message.Properties) bool {
	return f == nil || f.MayMatch(message.Hash(p.Labels().Tag)) && f.Match(p)
}

func tagged(tag string) message.Properties {
	return message.Properties{}.With(message.PropertyTag, tag)
}

func TestTagsMatchByExactText(t *testing.T) {
	for _, c := range []struct {
		expression, tag string
		want            bool
	}{
		{"", "", true}, {"*", "TagC", true},
		{"TagA||TagB", "TagB", true}, {" TagA || || TagB ", "TagA", true}, {"订单", "订单", true},
		{"TagA||TagB", "TagC", false}, {"TagA", "taga", false}, {"TagA", "", false}, {"Aa", "BB", false},
		{"TagA||*", "TagC", false}, {"TagA||*", "*", true},
	} {
		f, err := filter.Compile(filter.Expression{Language: filter.Tags, Text: c.expression})
		if err != nil || selects(f, tagged(c.tag)) != c.want {
			t.Errorf("%q on %q: want %v (%v)", c.expression, c.tag, c.want, err)
		}
	}
}

func TestUnusableExpressionsAreRefused(t *testing.T) {
	for _, e := range []filter.Expression{
		{Language: filter.Tags, Text: " || "},
		{Language: filter.Tags, Text: strings.Repeat("a", filter.MaxExpressionSize+1)},
		{Language: "XPATH", Text: "a"},
	} {
		if _, err := filter.Compile(e); !errors.Is(err, filter.ErrInvalid) {
			t.Errorf("%.40v: %v", e, err)
		}
	}
}

func FuzzTags(f *testing.F) {
	f.Add("TagA || TagB", "TagB")
	f.Fuzz(func(t *testing.T, expression, tag string) {
		compiled, err := filter.Compile(filter.Expression{Language: filter.Tags, Text: expression})
		p := tagged(tag)
		if err == nil && compiled != nil && selects(compiled, p) && !strings.Contains(expression, string(p.Labels().Tag)) {
			t.Fatalf("%q selects %q", expression, tag)
		}
	})
}

func TestListsOfTheSameTagsHaveOneCanonicalForm(t *testing.T) {
	for text, want := range map[string]string{"": "*", " * ": "*", "B || A||B": "A||B", "A||": "A"} {
		if got := (filter.Expression{Language: filter.Tags, Text: text}).Canonical().Text; got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
