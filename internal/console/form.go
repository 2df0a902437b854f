package console

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
)

func (v *visit) field(name string) string { return strings.TrimSpace(v.r.Form.Get(name)) }

// Value is what a field shows: what the visitor has entered, or else the one given.
func (v *visit) Value(name string, otherwise ...any) string {
	if v.r.Form.Has(name) {
		return v.r.Form.Get(name)
	}
	return fmt.Sprint(otherwise...)
}

// Checked is Value for a box, which a form leaves out if it is not ticked.
func (v *visit) Checked(name string, otherwise bool) bool {
	return v.r.Form.Has(name) || otherwise && v.r.Method == http.MethodGet
}

// input reads a form's fields, and keeps the first error.
type input struct {
	*visit
	err error
}

func (in *input) refuse(p phrase) {
	if in.err == nil {
		in.err = p
	}
}

func (in *input) number(name string, least, most int64) int64 {
	n, err := strconv.ParseInt(in.field(name), 10, 64)
	if err != nil || n < least || n > most {
		in.refuse(say("%.40q is not a whole number from %d to %d.", in.field(name), least, most))
	}
	return n
}

// list splits a field at commas and spaces.
func (in *input) list(name string) []string {
	return strings.Fields(strings.ReplaceAll(in.field(name), ",", " "))
}

func (in *input) duration(text string) (d admin.Duration) {
	if text != "" && d.UnmarshalText([]byte(text)) != nil {
		in.refuse(say("%.40q is not a length of time. Write it like 30s, 10m, 2h or 3d.", text))
	}
	return d
}

// time returns a field as the API takes it, or "". Our script adds the browser's
// zone; without that, the time is in UTC.
func (in *input) time(name string) string {
	text := in.field(name)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC().Format(time.RFC3339Nano)
		}
	}
	if text != "" {
		in.refuse(say("%.40q is not a date with a time.", text))
	}
	return ""
}

// confirmation is a page that says what a change will do, before it is made.
type confirmation struct {
	// Message is the one concerned, if any.
	Message *admin.Message
	Effects []phrase
	// Typed is what the visitor must type, for what cannot be undone.
	Typed  string
	Button phrase
	Cancel string
}

func (v *visit) confirm(question phrase, c confirmation) error {
	return v.render("confirm", question, c)
}

// confirmed refuses a change that did not come from its confirmation.
func (v *visit) confirmed() error { return v.typed("yes") }

func (v *visit) typed(word string) error {
	if v.r.PostForm.Get("confirm") != word {
		return say("Nothing was changed. To confirm, type %s.", word)
	}
	return nil
}
