package filter_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/message"
)

func compileSQL(text string) (filter.Filter, error) {
	return filter.Compile(filter.Expression{Language: filter.SQL, Text: text})
}

func mustCompile(t testing.TB, text string) filter.Filter {
	t.Helper()
	f, err := compileSQL(text)
	if err != nil {
		t.Fatalf("%.80s: %v", text, err)
	}
	return f
}

// properties reads name=value,name=value.
func properties(list string) message.Properties {
	return message.Properties(strings.NewReplacer("=", "\x01", ",", "\x02").Replace(list))
}

// numbered joins count copies of a format that takes the copy's number.
func numbered(format, separator string, count int) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, separator)
}

// Each case lists messages, separated by |. A lone - has no properties.
var selections = []struct{ expression, selected, rejected string }{
	{"a = 'x'", "a=x|a=y,a=x|a=x,a=", "a=X|A=x|aa=x|a=x,a=y|-"},
	{"a = 'it''s' or $_b1 = '订单'", "a=it's|$_b1=订单", "a=it''s"},
	{"a <> ''", "a=x", "a=|-"},
	{"a /* OR b */ = -- 2\n 1 -- end", "a=1", "a=2"},
	{"a = 1 OR b = 1 AND c = 1", "a=1|b=1,c=1", "b=1"},
	{"(a = 1 OR b = 1) AND c = 1", "a=1,c=1", "a=1"},
	{"a > 1", "a=2|a=1.5|a=+2|a=3000000000|a= 2 |a=.2e1|a=1.5f|a=Infinity|a=1e999", "a=1|a=-2|a=x|a=30d|a=NaN|a=2e|a=.|a=0e999|-"},
	{"a <= 1L", "a=1|a=1.0|a=-1e999|a=1e-999|a=0.001e3", "a=2|a=x|a=1_0|a=0x0|a=-|-"},
	{"a < 1.7976931348623157E308", "a=9e307|a=0.09e309", "a=2e308|a=0.2e309"},
	{"a = 0.0", "a=0|a=-0|a=-0.0", "a=0.1"},
	{"a = 007", "a=7|a=07", "a=0"},
	{"a > 9007199254740992", "a=9007199254740993", "a=9007199254740992"},
	{"a < -9223372036854775807", "a=-9223372036854775808", "a=-9223372036854775807"},
	{"a = 18446744073709551615", "a=18446744073709551615", "a=18446744073709551614"},
	{"a > 1 OR b = 'y'", "a=x,b=y", "a=x"},
	{"NOT (a > 1)", "a=1", "a=x|-"},
	{"a <> 1", "a=2", "a=1|a=x|-"},
	{"NOT a = 1 AND b = 1", "a=2,b=1", "a=1,b=1|a=2,b=2|b=1"},
	{"NOT a IS NULL", "a=1", "-"},
	{"a IS NULL AND b IS NOT NULL", "b=1", "a=1,b=1|-"},
	{"(a > 1) IS NULL", "a=x|-", "a=1"},
	{"a BETWEEN -1 AND 2.5 AND b = 1", "a=-1,b=1|a=2.5,b=1", "a=3,b=1|a=0|b=1"},
	{"a NOT BETWEEN 1 AND b", "a=0|a=3,b=2", "a=1,b=2|a=3|-"},
	{"a IN ('x', 'y')", "a=x|a=y", "a=z|-"},
	{"a NOT IN ('x')", "a=z", "a=x|-"},
	{"a = TRUE", "a=true|a=TrUe", "a=1|-"},
	{"a = FALSE", "a=false|a=x", "a=true|-"},
	{"a", "a=true", "a=false|-"},
	{"a > 1 = (b > 1)", "a=2,b=2|a=0,b=0", "a=2,b=0"},
	{"a = b", "a=x,b=x|-", "a=1,b=1.0|a=1|b=1"},
	{"a < b", "a=9,b=10", "a=a,b=b|a=1"},
	{"'x' <> a", "a=y|-", "a=x"},
	{"1 = 1", "-", ""},
	{"a CONTAINS 'bc'", "a=abcd", "a=b|-"},
	{"a NOT CONTAINS 'bc'", "a=b", "a=abcd|-"},
	{"NOT (a CONTAINS 'bc')", "a=b|-", "a=abcd"},
	{"a startswith 'x' AND a NOT ENDSWITH 'y'", "a=xyz", "a=xy|a=zx"},
	{"a CONTAINS '' OR a NOT CONTAINS ''", "", "a=x|-"},
	{numbered("p%d = 1", " OR ", 2000), "p0=1|p1999=1", "p0=1,p0=2|-"},
	{numbered("a<>%d", " AND ", 2500), "a=2500", "a=2499"},
	{"TAGS IN (" + numbered("'%d'", ",", 4000) + ")", "TAGS=3999", "TAGS=4000"},
	{strings.Repeat("(", filter.MaxNesting) + "a = 1" + strings.Repeat(")", filter.MaxNesting), "a=1", "-"},
}

func TestSQLSelectsWithoutAllocating(t *testing.T) {
	for _, c := range selections {
		f := mustCompile(t, c.expression)
		for want, lists := range map[bool]string{true: c.selected, false: c.rejected} {
			for list := range strings.FieldsFuncSeq(lists, func(r rune) bool { return r == '|' }) {
				p := properties(list)
				if selects(f, p) != want {
					t.Errorf("%.80s on %q: want %v", c.expression, list, want)
				}
				if count := testing.AllocsPerRun(100, func() { f.Match(p) }); count > 0 {
					t.Errorf("%.80s on %q allocates %v times", c.expression, list, count)
				}
			}
		}
	}
}

func TestSQLErrorsSayWhereAndWhat(t *testing.T) {
	for _, c := range []struct {
		expression string
		position   int
		says       string
	}{
		{"", 1, "expected a property, a value or (, found the end"},
		{"a = '订单' b = 2", 10, `or the end, found "b"`},
		{"a LIKE 'x%'", 3, `found "LIKE"`},
		{"a != 1", 3, `<>, AND, OR) or the end, found "!="`},
		{"(a = 1", 7, "or ), found the end"},
		{"a = 1 AND OR", 11, "a property"},
		{"a = 'x''", 5, "a closing '"},
		{"a = 1 /* x", 11, "*/"},
		{"a > 'x'", 5, "a number or a property"},
		{"1 < a < 5", 7, `found "<"`},
		{"a = NULL", 5, "IS NULL"},
		{"a IS 1", 6, "expected NULL"},
		{"a NOT 1", 7, "BETWEEN, IN"},
		{"a IN (1)", 7, "a string"},
		{"a IN ('x' 'y')", 11, "a comma"},
		{"1 IN ('x')", 1, "a property"},
		{"a BETWEEN 2 AND 1", 17, "upper bound"},
		{"-a > 1", 2, "a number after"},
		{"a = 1 OR 'x'", 10, "a condition"},
		{strings.Repeat("(", filter.MaxExpressionSize), filter.MaxNesting + 1, "levels"},
		{strings.Repeat("NOT ", 8000), 4*filter.MaxNesting + 1, "levels"},
	} {
		_, err := compileSQL(c.expression)
		where := fmt.Sprintf("at character %d:", c.position)
		if !errors.Is(err, filter.ErrInvalid) || !strings.Contains(err.Error(), where) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.40s: %v; want %q and %q", c.expression, err, where, c.says)
		}
	}
}

func TestSQLRulesOutTagsUnread(t *testing.T) {
	for expression, want := range map[string]string{
		"TAGS = 'a' AND n > 1":                         "a",
		"TAGS IS NOT NULL AND TAGS IN ('a', 'b')":      "ab",
		"'a' = TAGS OR (n = 1 AND TAGS = 'c')":         "ac",
		"TAGS IN ('a', 'b') AND TAGS IN ('b', 'c')":    "b",
		"NOT (TAGS <> 'a' OR n = 1)":                   "a",
		"TAGS = 'a' AND TAGS = 'b'":                    "",
		"TAGS = 'a' OR n = 1":                          "abc",
		"tags = 'a' AND TAGS = n AND NOT (TAGS = 'z')": "abc",
	} {
		f, read := mustCompile(t, expression), ""
		for _, tag := range []string{"a", "b", "c"} {
			if f.MayMatch(message.Hash([]byte(tag))) {
				read += tag
			}
		}
		if read != want {
			t.Errorf("%s reads tags %q, want %q", expression, read, want)
		}
	}
}

func TestSQLFilterServesGoroutinesAtOnce(t *testing.T) {
	f := mustCompile(t, numbered("p%d = 1", " OR ", 20))
	var group sync.WaitGroup
	for list, want := range map[string]bool{"p19=1": true, "p19=2": false, "q=1": false} {
		group.Go(func() {
			for range 1000 {
				if f.Match(properties(list)) != want {
					t.Errorf("%s: want %v", list, want)
					return
				}
			}
		})
	}
	group.Wait()
}

func FuzzSQL(f *testing.F) {
	for _, c := range selections {
		if len(c.expression) < 100 {
			f.Add(c.expression, []byte(properties("TAGS=x,a=1.5e3,b=true")))
		}
	}
	f.Add("NOT (TAGS <> 'x' OR TAGS NOT IN ('x', 'y'))", []byte(tagged("x")))
	f.Fuzz(func(t *testing.T, expression string, p []byte) {
		compiled, err := compileSQL(expression)
		if err != nil {
			if !errors.Is(err, filter.ErrInvalid) {
				t.Fatal(err)
			}
		} else if compiled.Match(p) != selects(compiled, p) {
			t.Fatalf("%q rules out the tag of %q, which it matches", expression, p)
		}
	})
}

func BenchmarkSQLMatch(b *testing.B) {
	p := properties("KEYS=order-1048576,UNIQ_KEY=7F00000100002A9F18B4AAC2000003E8,WAIT=true,TAGS=paid,region=eu,total=250,price=19.99")
	for _, c := range []struct{ name, expression string }{
		{"string", "region = 'us'"},
		{"integer", "total > 1000"},
		{"decimal", "price < 9.5"},
		{"mixed", "TAGS IN ('paid', 'sent') AND region = 'eu' AND total BETWEEN 100 AND 500"},
	} {
		b.Run(c.name, func(b *testing.B) {
			f := mustCompile(b, c.expression)
			b.ReportAllocs()
			for b.Loop() {
				f.Match(p)
			}
		})
	}
}
