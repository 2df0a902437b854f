package filter_test

import (
	"flag"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/message"
)

// The model's truth values are ordered so that AND is min and OR is max.
const (
	modelFalse = iota
	modelUnknown
	modelTrue
)

var (
	modelNames   = []string{"TAGS", "a", "b"}
	modelNumbers = []string{"0", "1", "-1", "1.5", "2e0", "3000000000", "9007199254740992", "9007199254740993", "-9007199254740993"}
	modelTexts   = []string{"x", "y", "xy", "1"}
	modelOrders  = map[string][3]bool{ // Whether each holds for less, equal and greater.
		"<": {true, false, false}, "<=": {true, true, false}, "=": {false, true, false},
		"<>": {true, false, true}, ">=": {false, true, true}, ">": {false, false, true},
	}
)

// model is an expression together with what it means.
type model struct {
	text     string
	evaluate func(map[string]string) int
}

func modelTruth(holds bool) int {
	if holds {
		return modelTrue
	}
	return modelFalse
}

func pick(t *rapid.T, options ...string) string { return rapid.SampledFrom(options).Draw(t, "pick") }

func drawComparison(t *rapid.T) model {
	name, text := pick(t, modelNames...), pick(t, modelTexts...)
	onText := func(rest string, missing int, holds func(string) bool) model {
		return model{name + " " + rest, func(m map[string]string) int {
			if value, found := m[name]; found {
				return modelTruth(holds(value))
			}
			return missing
		}}
	}
	switch pick(t, "=", "<>", "in", "null", "contains", "not endswith", "number") {
	case "=":
		return onText("= '"+text+"'", modelUnknown, func(v string) bool { return v == text })
	case "<>":
		return onText("<> '"+text+"'", modelUnknown, func(v string) bool { return v != text })
	case "in":
		return onText("IN ('y', '"+text+"')", modelUnknown, func(v string) bool { return v == "y" || v == text })
	case "null":
		return onText("IS NULL", modelTrue, func(string) bool { return false })
	case "contains":
		return onText("CONTAINS '"+text+"'", modelFalse, func(v string) bool { return strings.Contains(v, text) })
	case "not endswith":
		return onText("NOT ENDSWITH '"+text+"'", modelFalse, func(v string) bool { return !strings.HasSuffix(v, text) })
	}
	symbol, literal := pick(t, "<", "<=", "=", "<>", ">=", ">"), pick(t, modelNumbers...)
	return model{name + symbol + literal, func(m map[string]string) int {
		left, isNumber := new(big.Rat).SetString(m[name])
		if !isNumber {
			return modelUnknown
		}
		right, _ := new(big.Rat).SetString(literal)
		return modelTruth(modelOrders[symbol][left.Cmp(right)+1])
	}}
}

func drawCondition(t *rapid.T, depth int) model {
	keyword := pick(t, "", "NOT", "AND", "OR")
	if depth == 0 || keyword == "" {
		return drawComparison(t)
	}
	left := drawCondition(t, depth-1)
	if keyword == "NOT" {
		return model{"NOT " + left.text, func(m map[string]string) int { return modelTrue - left.evaluate(m) }}
	}
	right := drawCondition(t, depth-1)
	return model{fmt.Sprintf("(%s %s %s)", left.text, keyword, right.text), func(m map[string]string) int {
		if keyword == "AND" {
			return min(left.evaluate(m), right.evaluate(m))
		}
		return max(left.evaluate(m), right.evaluate(m))
	}}
}

func TestSQLAgreesWithModel(t *testing.T) {
	// The same cases on every run, unless -rapid.seed asks for others.
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("92"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			condition := drawCondition(t, 4)
			f, err := compileSQL(condition.text)
			if err != nil {
				t.Fatalf("%s: %v", condition.text, err)
			}
			p, last := message.Properties{}, map[string]string{}
			for range 8 {
				if want := condition.evaluate(last) == modelTrue; selects(f, p) != want {
					t.Fatalf("%s on %q: want %v", condition.text, p, want)
				}
				name, value := pick(t, modelNames...), pick(t, pick(t, modelTexts...), pick(t, modelNumbers...))
				p, last[name] = p.With(name, value), value
			}
		}
	})
}
