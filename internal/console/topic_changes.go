package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/reshape"
)

func newTopicForm(v *visit) error {
	return v.render("topic form", say("New topic"), admin.Topic{Readable: true, Writable: true})
}

func topicForm(v *visit) error {
	t, err := v.topic()
	if err != nil {
		return err
	}
	return v.render("topic form", say("Settings of %s", t.Name), t.Topic)
}

func (in *input) topicSettings() admin.TopicChange {
	dedup := admin.Dedup{Property: in.field("dedup")}
	if dedup.Property != "" {
		dedup.Window = in.duration(in.field("window"))
	}
	has := in.r.Form.Has
	return admin.TopicChange{Readable: new(has("readable")), Writable: new(has("writable")), Ordered: new(has("ordered")), Dedup: &dedup}
}

func createTopic(v *visit) error {
	in := input{visit: v}
	name, queues, settings := v.field("name"), in.number("queues", 1, broker.MaxQueuesPerTopic), in.topicSettings()
	if name == "" {
		in.refuse(say("Give it a name."))
	}
	if in.err != nil {
		return in.err
	}
	if _, err := adminclient.CreateTopic(v.ctx, v.brokers, true, name, int32(queues), settings); err != nil {
		return err
	}
	return v.done(pathTo("topics", name), say("The topic is ready."))
}

func changeTopic(v *visit) error {
	in := input{visit: v}
	settings := in.topicSettings()
	if in.err != nil {
		return in.err
	}
	if _, err := v.entry.ChangeTopic(v.ctx, v.brokers, v.r.PathValue("topic"), settings); err != nil {
		return err
	}
	return v.done("/"+v.topicPath(), say("The settings are saved."))
}

func resizeForm(v *visit) error {
	t, err := v.topic()
	if err != nil {
		return err
	}
	return v.render("resize", say("Change the queues of %s", t.Name), t)
}

func resizeTopic(v *visit) error {
	in := input{visit: v}
	wish := reshape.Wish{Topic: v.r.PathValue("topic"), Queues: int32(in.number("queues", 1, broker.MaxQueuesPerTopic))}
	if err := cmp.Or(in.err, v.confirmed()); err != nil {
		return err
	}
	if _, err := v.topic(); err != nil {
		return err
	}
	cluster := reshape.Cluster{
		Entry: v.entry, Groups: v.brokers, Confirm: func(string) error { return nil },
		RouteLife: reshape.DefaultRouteLife, Patience: reshape.DefaultPatience, PausePatience: reshape.DefaultPausePatience,
	}
	err := v.begin(say("Changing the queues of %s", wish.Topic), func(ctx context.Context, update func(func(*job))) error {
		cluster.Report = func(format string, args ...any) { update(func(j *job) { j.Report = fmt.Sprintf(format, args...) }) }
		_, err := cluster.Resize(ctx, wish)
		return err
	})
	if err != nil {
		return err
	}
	return v.redirect("/" + v.topicPath())
}

func confirmTopicDeletion(v *visit) error {
	t, err := v.topic()
	if err != nil {
		return err
	}
	return v.confirm(say("Delete topic %s?", t.Name), confirmation{
		Effects: []phrase{
			say("Its messages (%s) are deleted, with its timers and transactions.", number(t.Messages)),
			say("The groups that read it (%s) lose their offsets in it.", number(len(t.Groups))),
			say("This cannot be undone."),
		},
		Typed: t.Name, Button: say("Delete topic"), Cancel: "/" + v.topicPath(),
	})
}

func deleteTopic(v *visit) error {
	if err := v.typed(v.r.PathValue("topic")); err != nil {
		return err
	}
	// A deletion is not begun unless every broker group answers.
	found, err := adminclient.GetAll[admin.Topic](v.ctx, v.brokers, v.topicPath(), nil)
	if err != nil {
		return err
	}
	if err := v.change(adminclient.ClientsOf(found), http.MethodDelete, v.topicPath(), nil); err != nil {
		return err
	}
	return v.done("/topics", say("The topic is deleted."))
}

func sendForm(v *visit) error {
	t, err := v.topic()
	if err != nil {
		return err
	}
	return v.render("send", say("Send a message to %s", t.Name), t)
}

func sendMessage(v *visit) error {
	in := input{visit: v}
	// A form turns every line break into CRLF.
	wish := admin.Send{
		Tag: v.field("tag"), Keys: strings.Fields(v.field("keys")), Properties: map[string]string{}, Delay: in.duration(v.field("delay")),
		Body: strings.ReplaceAll(v.r.Form.Get("body"), "\r\n", "\n"), BodyEncoding: v.field("encoding"),
	}
	for line := range strings.Lines(v.field("properties")) {
		if name, value, found := strings.Cut(line, "="); found {
			wish.Properties[strings.TrimSpace(name)] = strings.TrimSpace(value)
		} else if line = strings.TrimSpace(line); line != "" {
			in.refuse(say("%.40q is not a property. Write name=value.", line))
		}
	}
	if v.field("queue") != "" {
		wish.Queue = new(uint16(in.number("queue", 0, broker.MaxQueuesPerTopic-1)))
	}
	to, err := v.brokerNamed(v.field("broker"))
	if err = cmp.Or(in.err, err); err != nil {
		return err
	}
	sent, err := adminclient.Call[admin.Sent](v.ctx, to, http.MethodPost, v.topicPath("messages"), wish)
	if err != nil {
		return err
	}
	next := messagePath(sent.Broker, sent.Position)
	_, unreadable := adminclient.Get[admin.Message](v.ctx, to, admin.Path("messages", strconv.FormatInt(sent.Position, 10)), nil)
	if unreadable != nil { // The right to publish is not one to read.
		next = "/" + v.topicPath("send")
	}
	switch {
	case !sent.Repeat:
		return v.done(next, say("The message is stored."))
	case unreadable != nil:
		return v.done(next, say("Nothing was stored: it repeats an earlier message."))
	}
	return v.done(next, say("Nothing was stored: it repeats this message."))
}
