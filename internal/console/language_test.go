package console

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/apogeemq/apogee/internal/doctor"
	"github.com/apogeemq/apogee/internal/trace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func templateSources() map[string]string {
	sources := map[string]string{}
	for _, name := range must(fs.Glob(files, "templates/*")) {
		sources[name] = string(must(files.ReadFile(name)))
	}
	return sources
}

// phrases returns every text of the code and the templates.
func phrases(t *testing.T) map[string]bool {
	found, positions := map[string]bool{}, token.NewFileSet()
	for _, name := range must(filepath.Glob("*.go")) {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		for node := range ast.Preorder(must(parser.ParseFile(positions, name, nil, 0))) {
			if call, ok := node.(*ast.CallExpr); ok && types.ExprString(call.Fun) == "say" {
				literal, ok := call.Args[0].(*ast.BasicLit)
				if !ok {
					t.Fatalf("%s: say needs a literal", positions.Position(call.Pos()))
				}
				found[must(strconv.Unquote(literal.Value))] = true
			}
		}
	}
	for name, source := range templateSources() {
		for _, use := range regexp.MustCompile(`(?:\{\{-? ?|\()t ("(?:[^"\\]|\\.)*")?`).FindAllStringSubmatch(source, -1) {
			if use[1] == "" {
				t.Fatalf("%s: t needs a literal", name)
			}
			found[must(strconv.Unquote(use[1]))] = true
		}
	}
	return found
}

func TestEveryTextHasItsTranslation(t *testing.T) {
	used, translations := phrases(t), chinese.translations()
	verbs := func(text string) []string {
		found := regexp.MustCompile(`%[.\d]*[a-z]`).FindAllString(regexp.MustCompile(`%\[\d]`).ReplaceAllString(text, "%"), -1)
		return slices.Sorted(slices.Values(found))
	}
	for _, text := range slices.Sorted(maps.Keys(used)) {
		if translation := translations[text]; translation == "" {
			t.Errorf("zh.json lacks %q", text)
		} else if !slices.Equal(verbs(text), verbs(translation)) {
			t.Errorf("%q and %q take different values", text, translation)
		}
	}
	for text := range translations {
		if !used[text] {
			t.Errorf("zh.json has %q, which nothing says", text)
		}
	}
}

func TestTemplatesHaveNoTextOfTheirOwn(t *testing.T) {
	var (
		actions      = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
		untranslated = regexp.MustCompile(`<code>[^<]*</code>|translate="no">[^<]*|Apogee`)
		readable     = regexp.MustCompile(`>([^<]*)|(?:title|placeholder|aria-label|alt)="([^"]*)"`)
	)
	for name, source := range templateSources() {
		source = untranslated.ReplaceAllString(actions.ReplaceAllString(source, ""), ">")
		for _, found := range readable.FindAllStringSubmatch(source, -1) {
			if text := found[1] + found[2]; strings.ContainsFunc(text, unicode.IsLetter) {
				t.Errorf("%s has %q outside of t", name, strings.TrimSpace(text))
			}
		}
	}
}

func TestEveryCodeHasItsWords(t *testing.T) {
	hasAll(t, statuses, trace.Statuses)
	hasAll(t, outcomes, trace.Outcomes)
	hasAll(t, events, trace.Kinds)
	hasAll(t, ailments, doctor.Kinds)
}

func hasAll[Code comparable, Words any](t *testing.T, words map[Code]Words, codes []Code) {
	for _, code := range codes {
		if _, has := words[code]; !has {
			t.Errorf("the console has no words for the %T %v", code, code)
		}
	}
}
