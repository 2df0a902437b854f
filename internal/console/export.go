package console

import (
	"encoding/json"
	"io"
	"mime"
	"net/http"

	"github.com/apogeemq/apogee/internal/admin"
)

func exportMessages(v *visit) error { return v.export(v.field("topic"), messageListing) }

func exportDeadLetters(v *visit) error {
	return v.export(v.r.PathValue("group")+"-dead-letters", deadLetterListing)
}

func (v *visit) attach(contentType, name string) {
	v.w.Header().Set("Content-Type", contentType)
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

// exporter writes messages in some format.
type exporter interface {
	add(admin.Message) error
	Close() error
}

// export streams a whole list, for as long as the browser takes it.
func (v *visit) export(name string, open func(*visit) (listing[admin.Message], error)) error {
	v.ctx = v.r.Context()
	if len(v.Warnings) > 0 { // It would lack the other broker groups.
		return say("A broker did not answer, or has failed.")
	}
	l, err := open(v)
	if err != nil {
		return err
	}
	var out exporter
	begin := func() {
		if v.field("format") == "xlsx" {
			v.attach(workbookType, name+".xlsx")
			out = newMessageSheet(v.w, v.Language)
		} else {
			v.attach("application/jsonl", name+".jsonl")
			out = jsonLines{v.w}
		}
	}
	var writeErr error
	err = l.each(v, func(m admin.Message) bool {
		if out == nil {
			begin()
		}
		writeErr = out.add(m)
		return writeErr == nil
	})
	if out == nil {
		if err != nil {
			return err
		}
		begin()
	}
	if err != nil || writeErr != nil || out.Close() != nil {
		// The browser then reports a failed download, and keeps no file that looks whole.
		panic(http.ErrAbortHandler)
	}
	return nil
}

// jsonLines is what `apogee send` reads.
type jsonLines struct{ w io.Writer }

func (j jsonLines) add(m admin.Message) error { return json.NewEncoder(j.w).Encode(m) }

func (jsonLines) Close() error { return nil }
