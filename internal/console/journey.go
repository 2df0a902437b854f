package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/trace"
)

type journeyView struct {
	Messages []tracedMessage
	Searches []trace.Search
	// Topic and Group are set if the key is also such a name.
	Topic, Group string
}

type tracedMessage struct {
	trace.Message
	Verdict  verdict
	Timeline []stepView
	Fates    []tracedGroup
	// Kept says that the message itself can be looked at.
	Kept bool
}

type tracedGroup struct {
	trace.Group
	Verdict  verdict
	Timeline []stepView
}

type stepView struct {
	trace.Step
	Event event
	// After is the time since the broker first heard of the message.
	After time.Duration
	// Soon is so soon after that the date goes without saying.
	Soon bool
	// Fields are those of a client's own record, by their names in the API.
	Fields map[string]any
}

func search(v *visit) error {
	key := v.field("q")
	if key == "" {
		return v.render("search", say("Trace"), journeyView{})
	}
	journey, err := adminclient.Trace(v.ctx, v.brokers, key)
	if err := v.tolerate(len(journey.Searches) > 0, err); err != nil {
		return err
	}
	view := journeyView{Searches: journey.Searches}
	for _, m := range slices.Backward(journey.Messages) {
		view.Messages = append(view.Messages, viewOf(m))
	}
	if len(view.Messages) == 0 {
		view.Topic, view.Group = v.sameName(key)
	}
	return v.render("search", say("Journey of %s", glimpse(key)), view)
}

// sameName asks for lists, which leave out what the visitor may not see, and do not refuse.
func (v *visit) sameName(name string) (topic, group string) {
	query := url.Values{"prefix": {name}, "limit": {"1"}}
	topics, _ := adminclient.GetAll[admin.TopicPage](v.ctx, v.brokers, "topics", query) // It is only a hint.
	for _, part := range valuesOf(topics) {
		if len(part.Topics) > 0 && part.Topics[0].Name == name {
			topic = name
		}
	}
	groups, _ := adminclient.GetAll[admin.GroupPage](v.ctx, v.brokers, "groups", query)
	for _, part := range valuesOf(groups) {
		if len(part.Groups) > 0 && part.Groups[0].Name == name {
			group = name
		}
	}
	return topic, group
}

// lookUp shows a state from a newer broker by its code.
func lookUp[Code ~string](verdicts map[Code]verdict, code Code) verdict {
	if known, found := verdicts[code]; found {
		return known
	}
	return verdict{Tone: plain, Name: named(string(code))}
}

func viewOf(m trace.Message) tracedMessage {
	var start time.Time
	if i := slices.IndexFunc(m.Steps, func(s trace.Step) bool { return s.Kind != trace.StepSent && s.Record == nil }); i >= 0 {
		start = m.Steps[i].Time
	}
	view := tracedMessage{Message: m, Verdict: lookUp(statuses, m.Status), Timeline: timeline(m.Steps, start)}
	view.Kept = m.Place.Broker != "" && m.Status != trace.Expired
	for _, g := range m.Groups {
		view.Fates = append(view.Fates, tracedGroup{g, lookUp(outcomes, g.Outcome), timeline(g.Steps, start)})
	}
	// Those that went wrong come first.
	rank := map[tone]int{bad: -2, pending: -1, plain: 1}
	slices.SortStableFunc(view.Fates, func(a, b tracedGroup) int { return cmp.Compare(rank[a.Verdict.Tone], rank[b.Verdict.Tone]) })
	return view
}

func timeline(steps []trace.Step, start time.Time) (views []stepView) {
	for _, step := range steps {
		view := stepView{Step: step, Event: event{plain, named(string(step.Kind))}}
		if known, found := events[step.Kind]; found {
			view.Event = known
		}
		if !start.IsZero() && !step.Time.Before(start) {
			view.After = step.Time.Sub(start)
			view.Soon = view.After < time.Hour && step.Kind != trace.StepStored
		}
		if r := step.Record; r != nil {
			text, _ := json.Marshal(r) // It has come as JSON.
			decoder := json.NewDecoder(bytes.NewReader(text))
			decoder.UseNumber()
			_ = decoder.Decode(&view.Fields)
			if r.Success != nil && !*r.Success {
				view.Event.Tone = bad
			}
		}
		views = append(views, view)
	}
	return views
}

type redeliveryView struct {
	admin.Message
	// Groups are suggestions.
	Groups []string
}

func redeliveryForm(v *visit) error {
	m, c, err := v.message()
	if err != nil {
		return err
	}
	view := redeliveryView{Message: m}
	if !naming.IsGroupTopic(m.Topic) {
		topic, err := adminclient.Get[admin.Topic](v.ctx, c, admin.Path("topics", m.Topic), nil)
		if view.Groups = topic.Groups; err != nil {
			return err
		}
	}
	return v.render("again", say("Deliver again to one group"), view)
}

func redeliver(v *visit) error {
	m, c, err := v.message()
	if err = cmp.Or(v.confirmed(), err); err != nil {
		return err
	}
	path := admin.Path("messages", fmt.Sprint(m.Position), "redeliver")
	if err := v.change([]*adminclient.Client{c}, http.MethodPost, path, admin.Redelivery{Group: v.field("group")}); err != nil {
		return err
	}
	back := messagePath(m.Broker, m.Position)
	if m.ID != "" {
		back = link("/search", url.Values{"q": {m.ID}})
	}
	return v.done(back, say("The message is on its way to the group."))
}
