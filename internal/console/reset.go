package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
)

type resetView struct {
	Group          admin.Group
	Moves          []moveView
	Again, Skipped int64
	// Plan goes with the confirmation, so that what arrives while the visitor thinks is never skipped.
	Plan string
}

type moveView struct {
	Broker string
	admin.Move
	Again, Skipped int64
}

func previewReset(v *visit) error {
	g, err := v.group()
	if err != nil {
		return err
	}
	view := resetView{Group: g}
	if v.field("topic") != "" && v.field("to") != "" {
		v.refuse(view.preview(v))
	}
	return v.render("reset", say("Reset the offsets of %s", g.Name), view)
}

func (r *resetView) preview(v *visit) error {
	in := input{visit: v}
	query := url.Values{"topic": {v.field("topic")}, "to": {v.field("to")}, "queue": {v.field("queue")}}
	if v.field("to") == "time" {
		if query.Set("to", in.time("time")); query.Get("to") == "" {
			in.refuse(say("Choose a time."))
		}
	}
	if in.err != nil {
		return in.err
	}
	previews, err := adminclient.GetAll[admin.Reset](v.ctx, v.brokers, v.groupPath("reset"), query)
	if err != nil {
		return err
	}
	plan := map[string]admin.Reset{}
	for _, preview := range previews {
		plan[preview.Broker] = preview.Value
		for _, move := range preview.Value.Moves {
			m := moveView{preview.Broker, move, max(move.From-move.To, 0), max(move.To-move.From, 0)}
			r.Moves, r.Again, r.Skipped = append(r.Moves, m), r.Again+m.Again, r.Skipped+m.Skipped
		}
	}
	text, err := json.Marshal(plan)
	r.Plan = string(text)
	return err
}

func resetOffsets(v *visit) error {
	err := carryOut(v, func(c *adminclient.Client, moves admin.Reset) error {
		return v.change([]*adminclient.Client{c}, http.MethodPost, v.groupPath("reset"), moves)
	})
	if err != nil {
		return err
	}
	return v.done("/"+v.groupPath(), say("The offsets are reset."))
}

// carryOut gives each broker group its part of the plan that a preview has shown.
func carryOut[Part any](v *visit, do func(*adminclient.Client, Part) error) (err error) {
	var plan map[string]Part
	if json.Unmarshal([]byte(v.field("plan")), &plan) != nil || len(plan) == 0 {
		err = say("Look at the preview first.")
	}
	if err = cmp.Or(v.confirmed(), err); err != nil {
		return err
	}
	for name := range plan {
		if _, err := v.brokerNamed(name); err != nil {
			return err
		}
	}
	for _, c := range v.brokers {
		if part, has := plan[c.Broker]; has {
			err = errors.Join(err, do(c, part))
		}
	}
	return err
}
