package console

import (
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"net/url"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/naming"
)

func exportMessages(v *visit) error {
	return v.export(v.field("topic"), v.field("topic"), messageListing)
}

func exportDeadLetters(v *visit) error {
	group := v.r.PathValue("group")
	return v.export(group+"-dead-letters", naming.DeadLetterTopic(group), deadLetterListing)
}

// endOf returns a time after all that a topic has now.
func (v *visit) endOf(topic string) time.Time {
	end := time.Now()
	// A broker's clock may be ahead of this one. If it cannot answer, the export finds that out.
	newest, _ := adminclient.GetAll[admin.MessagePage](v.ctx, v.brokers, admin.Path("topics", topic, "messages"), url.Values{"order": {"newest"}, "limit": {"1"}})
	for _, page := range valuesOf(newest) {
		if len(page.Messages) > 0 && page.Messages[0].Stored.After(end) {
			end = page.Messages[0].Stored
		}
	}
	return end.Add(time.Millisecond)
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

// export streams a whole list as it is now, for as long as the browser takes it.
func (v *visit) export(name, topic string, open func(*visit) (listing[admin.Message], error)) error {
	v.ctx = v.r.Context()
	if len(v.Warnings) > 0 { // It would lack the other broker groups.
		return say("A broker did not answer, or has failed.")
	}
	l, err := open(v)
	if err != nil {
		return err
	}
	if l.query.Get("before") == "" { // It would never catch up with a busy topic.
		l.query.Set("before", v.endOf(topic).UTC().Format(time.RFC3339Nano))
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
