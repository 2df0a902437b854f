package console

import (
	"cmp"
	"iter"
	"net/url"
	"slices"
	"strconv"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/naming"
)

func oldestFirst(a, b admin.Message) int { return a.Stored.Compare(b.Stored) }

func newestFirst(a, b admin.Message) int { return b.Stored.Compare(a.Stored) }

// abridgeBody keeps a page from holding fifty bodies of 4 MiB.
func abridgeBody(m *admin.Message) { m.Body = glimpse(m.Body) }

func messagePath(broker string, position int64) string {
	return pathTo("messages", broker, strconv.FormatInt(position, 10))
}

// messageListing reads the browser's form.
func messageListing(v *visit) (listing[admin.Message], error) {
	in, topic := input{visit: v}, v.field("topic")
	l := listing[admin.Message]{
		open: func(c *adminclient.Client, query url.Values) iter.Seq2[admin.Message, error] {
			return c.Messages(v.ctx, topic, query)
		},
		query:   url.Values{"since": {in.time("since")}, "before": {in.time("before")}, "queue": {v.field("queue")}},
		compare: newestFirst, cursor: admin.Message.BrowseCursor, abridge: abridgeBody,
	}
	switch key, id := v.field("key"), v.field("id"); {
	case topic == "":
		in.refuse(say("Choose a topic."))
	case key != "" && id != "", key+id != "" && v.field("queue") != "":
		in.refuse(say("Search by one of key, id and queue."))
	case key+id != "":
		l.query["key"], l.query["id"], l.cursor = []string{key}, []string{id}, admin.Message.SearchCursor
	case v.oldestFirst():
		l.compare = oldestFirst
	default:
		l.query.Set("order", "newest")
	}
	return l, in.err
}

func (v *visit) oldestFirst() bool {
	return v.field("key")+v.field("id") == "" && (v.field("order") == "oldest" || naming.IsDeadLetterTopic(v.field("topic")))
}

type browserView struct {
	page[admin.Message]
	// Topics are suggestions.
	Topics []admin.Topic
	Live   bool
}

func browseMessages(v *visit) error {
	view := browserView{Live: v.field("live") != ""}
	if v.field("topic") == "" {
		topics, err := topicListing(v, nil).page(v)
		if err != nil {
			return err
		}
		view.Topics = fold(topics.Items, topicName, addTopic)
		return v.render("messages", say("Messages"), view)
	}
	l, err := messageListing(v)
	if err == nil {
		view.page, err = l.page(v)
		direction := -1
		if v.oldestFirst() {
			direction = 1
		}
		// The list goes through a millisecond queue by queue. The log knows the true order.
		slices.SortStableFunc(view.Items, func(a, b admin.Message) int {
			return cmp.Or(l.compare(a, b), cmp.Compare(a.Broker, b.Broker), direction*cmp.Compare(a.Position, b.Position))
		})
	}
	v.refuse(err)
	return v.render("messages", say("Messages"), view)
}

// message returns the one that the path names, and its broker group.
func (v *visit) message() (m admin.Message, c *adminclient.Client, err error) {
	if c, err = v.brokerNamed(v.r.PathValue("broker")); err == nil {
		m, err = adminclient.Get[admin.Message](v.ctx, c, admin.Path("messages", v.r.PathValue("position")), nil)
	}
	return m, c, err
}

func (v *visit) messageAndBody() (m admin.Message, raw []byte, err error) {
	if m, _, err = v.message(); err == nil {
		raw, err = m.Bytes()
	}
	return m, raw, err
}

type messageView struct {
	admin.Message
	Shown body
}

func showMessage(v *visit) error {
	m, raw, err := v.messageAndBody()
	if err != nil {
		return err
	}
	return v.render("message", say("Message %s", glimpse(cmp.Or(m.ID, v.r.PathValue("position")))), messageView{m, present(raw, v.field("as"))})
}

func downloadBody(v *visit) error {
	m, raw, err := v.messageAndBody()
	if err != nil {
		return err
	}
	v.attach("application/octet-stream", "message-"+strconv.FormatInt(m.Position, 10)+".bin")
	_, _ = v.w.Write(raw) // Only a browser that has gone makes it fail.
	return nil
}
