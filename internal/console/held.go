package console

import (
	"cmp"
	"errors"
	"iter"
	"net/http"
	"net/url"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/broker"
)

func listTimers(v *visit) error { return v.listHeld("timers", say("Timers")) }

func listTransactions(v *visit) error { return v.listHeld("transactions", say("Transactions")) }

func (v *visit) listHeld(kind string, title phrase) error {
	l := listing[admin.Held]{
		open: func(c *adminclient.Client, query url.Values) iter.Seq2[admin.Held, error] {
			return c.Held(v.ctx, kind, query)
		},
		query:   url.Values{"topic": {v.field("topic")}, "id": {v.field("id")}, "state": {v.field("state")}},
		compare: func(a, b admin.Held) int { return cmp.Or(a.Due.Compare(b.Due), a.Stored.Compare(b.Stored)) },
		cursor:  func(h admin.Held) string { return h.Cursor },
	}
	var p page[admin.Held]
	var err error
	if v.field("id") != "" && v.field("topic") == "" {
		err = say("Choose a topic.")
	} else {
		p, err = l.page(v)
	}
	v.refuse(err)
	return v.render(kind, title, p)
}

// ending is a way to end a hold.
type ending struct {
	kind, method, suffix             string
	question, effect, button, notice phrase
}

var (
	recall = ending{
		"timers", http.MethodDelete, "",
		say("Recall this message?"), say("It is never delivered."), say("Recall"), say("The message is recalled."),
	}
	commit = ending{
		"transactions", http.MethodPost, "/commit",
		say("Commit this transaction?"), say("Its message is delivered, whatever its producer says later."), say("Commit"), say("The transaction is committed."),
	}
	rollBack = ending{
		"transactions", http.MethodPost, "/rollback",
		say("Roll back this transaction?"), say("It is never delivered."), say("Roll back"), say("The transaction is rolled back."),
	}
)

func (e ending) confirm(v *visit) error {
	c := confirmation{Effects: []phrase{e.effect, say("This cannot be undone.")}, Button: e.button, Cancel: "/" + e.kind}
	// An account may have the right to end a hold, and none to read the message.
	if m, _, err := v.message(); err == nil {
		c.Message = &m
	} else if !errors.Is(err, broker.ErrNoMessage) {
		return err
	}
	return v.confirm(e.question, c)
}

func (e ending) do(v *visit) error {
	c, err := v.brokerNamed(v.r.PathValue("broker"))
	if err = cmp.Or(v.confirmed(), err); err != nil {
		return err
	}
	if err := v.change([]*adminclient.Client{c}, e.method, admin.Path(e.kind, v.r.PathValue("position"))+e.suffix, nil); err != nil {
		return err
	}
	return v.done("/"+e.kind, e.notice)
}
