package console

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/cluster"
)

// memberView is one process of a broker group.
type memberView struct {
	Broker string
	cluster.MemberStatus
	State   phrase
	Healthy bool
	// Behind counts the entries that another member has applied, and this one has not.
	Behind uint64
}

var roles = map[cluster.Role]phrase{
	cluster.Waiting:    say("Waiting for a group"),
	cluster.Copying:    say("Copying data"),
	cluster.Following:  say("Follower"),
	cluster.Leading:    say("Leader"),
	cluster.Yielding:   say("Handing over"),
	cluster.StandingIn: say("Standing in"),
}

func (v *visit) members() (members []memberView, err error) {
	answers, err := ask[cluster.Status](v, "cluster", nil)
	for _, answer := range answers {
		var newest uint64
		for _, m := range answer.Value.Members {
			newest = max(newest, m.Applied)
		}
		for _, m := range answer.Value.Members {
			view := memberView{answer.Broker, m, roles[m.Role], m.Role == cluster.Leading || m.Role == cluster.Following, newest - m.Applied}
			if m.Problem != "" {
				view.State = say("Out of reach")
			}
			members = append(members, view)
		}
	}
	return members, err
}

type clusterView struct {
	Members []memberView
	Disks   []diskView
}

func showCluster(v *visit) (err error) {
	var view clusterView
	if view.Members, err = v.members(); err != nil {
		return err
	}
	view.Disks, err = v.disks()
	v.warn(err)
	return v.render("cluster", say("Cluster"), view)
}

type freeingView struct {
	Parts []adminclient.Answer[admin.ReclaimPreview]
	Bytes int64
	// Unread sums up what groups would lose, of which Lost has some.
	Unread int64
	Lost   []admin.Unread
	Plan   string
}

func previewFreeing(v *visit) error {
	in := input{visit: v}
	before := in.time("before")
	v.refuse(in.err)
	previews, err := adminclient.GetAll[admin.ReclaimPreview](v.ctx, v.brokers, "reclaim", url.Values{"before": {before}})
	if err := v.tolerate(len(previews) > 0, err); err != nil {
		return err
	}
	view, plan := freeingView{Parts: previews}, map[string]admin.Reclaim{}
	for _, preview := range previews {
		if preview.Value.Segments > 0 {
			plan[preview.Broker], view.Bytes = preview.Value.Reclaim, view.Bytes+preview.Value.Bytes
		}
		for _, unread := range preview.Value.Unread {
			view.Unread, view.Lost = view.Unread+unread.Count, append(view.Lost, unread)
		}
	}
	slices.SortStableFunc(view.Lost, func(a, b admin.Unread) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Topic, b.Topic))
	})
	view.Lost = fold(view.Lost, func(u admin.Unread) string { return u.Group + " " + u.Topic }, func(sum *admin.Unread, part admin.Unread) { sum.Count += part.Count })
	slices.SortStableFunc(view.Lost, func(a, b admin.Unread) int { return cmp.Compare(b.Count, a.Count) })
	view.Lost = view.Lost[:min(len(view.Lost), rowsPerPage)]
	text, err := json.Marshal(plan)
	if view.Plan = string(text); err != nil {
		return err
	}
	return v.render("free", say("Free disk space"), view)
}

func freeDisk(v *visit) error {
	v.ctx = v.r.Context() // Many segments take longer than a page may.
	err := carryOut(v, func(c *adminclient.Client, wish admin.Reclaim) error {
		for {
			if step, err := adminclient.Call[admin.Reclaimed](v.ctx, c, http.MethodPost, "reclaim", wish); err != nil || !step.More {
				return err
			}
		}
	})
	if err != nil {
		return err
	}
	return v.done("/cluster", say("The oldest messages are deleted."))
}
