package console

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"strconv"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/naming"
)

//go:embed templates assets
var files embed.FS

func (l *language) parsePages() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"t":    func(english string, values ...any) string { return l.tell(phrase{english, values}) },
		"tell": l.tell,
		"span": l.span,
		"ago":  l.ago,

		"asset":        assetPath,
		"path":         pathTo,
		"number":       number,
		"bytes":        byteSize,
		"glimpse":      glimpse,
		"at":           messagePath,
		"joined":       joined,
		"kept":         func(q admin.Queue) int64 { return q.Max - q.Min },
		"list":         func(values ...any) []any { return values },
		"isGroupTopic": naming.IsGroupTopic,
	}).ParseFS(files, "templates/*.html"))
}

// render answers with a page. Nothing is written unless all of it can be.
func (v *visit) render(page string, title phrase, data any) error {
	v.Title, v.Data = v.Language.tell(title), data
	// A refresh in the background must not use up what the next page is to say.
	if v.r.Header.Get("X-Refresh") == "" {
		v.Notice = v.takeNotice()
	}
	var out bytes.Buffer
	if err := v.Language.pages().ExecuteTemplate(&out, page, v); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if v.Failure != nil {
		v.w.WriteHeader(v.Failure.status)
	}
	_, _ = v.w.Write(out.Bytes()) // Only a browser that has gone makes it fail.
	return nil
}

// named is a title that needs no translation.
func named(name string) phrase { return phrase{"%s", []any{name}} }

// assetVersion changes with any asset, so that browsers may keep them for good.
var assetVersion = sync.OnceValue(func() string {
	hash := xxh3.New()
	entries, _ := files.ReadDir("assets") // What is embedded can be read.
	for _, entry := range entries {
		content, _ := files.ReadFile("assets/" + entry.Name())
		_, _ = hash.Write(content)
	}
	return strconv.FormatUint(hash.Sum64(), 36)
})

func assetPath(name string) string { return "/assets/" + name + "?v=" + assetVersion() }

func serveAsset(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	http.ServeFileFS(w, r, files, "assets/"+r.PathValue("file"))
}
