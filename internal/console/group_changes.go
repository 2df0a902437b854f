package console

import (
	"errors"
	"math"
	"net/http"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/broker"
)

func newGroupForm(v *visit) error {
	return v.render("group form", say("New group"), admin.Group{MaxRetries: broker.DefaultGroup("").MaxRetries})
}

func groupForm(v *visit) error {
	g, err := v.group()
	if err != nil {
		return err
	}
	return v.render("group form", say("Settings of %s", g.Name), g)
}

func createGroup(v *visit) error {
	name := v.field("name")
	if name == "" {
		return say("Give it a name.")
	}
	found, err := adminclient.GetAll[admin.Group](v.ctx, v.brokers, admin.Path("groups", name), nil)
	if len(found) > 0 {
		return say("That exists already.")
	}
	if !errors.Is(err, broker.ErrNoGroup) {
		return err
	}
	return v.putGroup(name, say("The group is ready."))
}

func changeGroup(v *visit) error {
	return v.putGroup(v.r.PathValue("group"), say("The settings are saved."))
}

func (v *visit) putGroup(name string, notice phrase) error {
	in, delays := input{visit: v}, []admin.Duration{}
	for _, text := range in.list("delays") {
		delays = append(delays, in.duration(text))
	}
	wish := admin.GroupChange{MaxRetries: new(int32(in.number("retries", 0, math.MaxInt32))), RetryDelays: &delays}
	if in.err != nil {
		return in.err
	}
	if err := v.change(v.brokers, http.MethodPut, admin.Path("groups", name), wish); err != nil {
		return err
	}
	return v.done(pathTo("groups", name), notice)
}

func confirmPause(v *visit) error {
	g, err := v.group()
	if err != nil {
		return err
	}
	return v.confirm(say("Pause group %s?", g.Name), confirmation{
		Effects: []phrase{
			say("Its members get no more messages until it is resumed. They finish those that they have."),
			say("Messages still expire while it is paused."),
		},
		Button: say("Pause"), Cancel: "/" + v.groupPath(),
	})
}

func pauseGroup(v *visit) error {
	if err := v.confirmed(); err != nil {
		return err
	}
	return v.switchGroup("pause", say("The group is paused."))
}

func resumeGroup(v *visit) error { return v.switchGroup("resume", say("The group is resumed.")) }

// switchGroup reaches every broker group, also those that the group has yet to read from.
func (v *visit) switchGroup(action string, notice phrase) error {
	if _, err := v.group(); err != nil {
		return err
	}
	if err := v.change(v.brokers, http.MethodPost, v.groupPath(action), nil); err != nil {
		return err
	}
	return v.done("/"+v.groupPath(), notice)
}

func confirmGroupDeletion(v *visit) error {
	g, err := v.group()
	if err != nil {
		return err
	}
	return v.confirm(say("Delete group %s?", g.Name), confirmation{
		Effects: []phrase{
			say("Its offsets, its retries and its dead letters (%s) are deleted.", number(g.DeadLetters)),
			say("This cannot be undone."),
		},
		Typed: g.Name, Button: say("Delete group"), Cancel: "/" + v.groupPath(),
	})
}

func deleteGroup(v *visit) error {
	if err := v.typed(v.r.PathValue("group")); err != nil {
		return err
	}
	found, err := adminclient.GetAll[admin.Group](v.ctx, v.brokers, v.groupPath(), nil)
	if err != nil {
		return err
	}
	for _, part := range found {
		if part.Value.Members > 0 {
			return say("The group has members online. Stop its consumers first.")
		}
	}
	if err := v.change(adminclient.ClientsOf(found), http.MethodDelete, v.groupPath(), nil); err != nil {
		return err
	}
	return v.done("/groups", say("The group is deleted."))
}
