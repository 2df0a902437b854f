package console

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"sync"

	bcp47 "golang.org/x/text/language"
)

// phrase is a text for people, in English, with the values for its verbs. As an error,
// it says what is wrong with a visitor's input.
type phrase struct {
	english string
	values  []any
}

// say takes a literal, so that a test can look for its translation.
func say(english string, values ...any) phrase { return phrase{english, values} }

func (p phrase) Error() string { return fmt.Sprintf(p.english, p.values...) }

// language is English, or translations keyed by the English.
type language struct {
	Tag          string
	translations func() map[string]string
	pages        func() *template.Template
}

//go:embed zh.json
var chineseJSON []byte

var (
	english = newLanguage("en", []byte("{}"))
	chinese = newLanguage("zh-CN", chineseJSON)
)

func newLanguage(tag string, catalogue []byte) *language {
	l := &language{Tag: tag}
	l.translations = sync.OnceValue(func() (translations map[string]string) {
		if err := json.Unmarshal(catalogue, &translations); err != nil {
			panic(err)
		}
		return translations
	})
	l.pages = sync.OnceValue(l.parsePages)
	return l
}

func (l *language) tell(p phrase) string {
	text, translated := l.translations()[p.english]
	if !translated {
		text = p.english
	}
	return fmt.Sprintf(text, p.values...)
}

// languageOf prefers the visitor's choice to the browser's.
func languageOf(r *http.Request) *language {
	for _, wish := range []string{cookie(r, languageCookie), r.Header.Get("Accept-Language")} {
		tags, _, _ := bcp47.ParseAcceptLanguage(fmt.Sprintf("%.200s", wish)) // Nonsense has no tags.
		for _, tag := range tags {
			switch base, _ := tag.Base(); base.String() {
			case "en":
				return english
			case "zh":
				return chinese
			}
		}
	}
	return english
}
