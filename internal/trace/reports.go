package trace

import (
	"cmp"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/message"
)

// addReports makes steps of clients' own records. They never change an outcome that the broker knows.
func addReports(families []*family, reports []Report) []*family {
	pair(reports)
	slices.SortStableFunc(reports, func(a, b Report) int { return a.Record.Time.Compare(b.Record.Time) })
	for _, report := range reports {
		r := report.Record
		f := reportedFamily(families, &r)
		if f == nil {
			f = &family{Message: Message{ID: r.MessageID, Keys: r.Keys, Status: Missing, Groups: []Group{}, Steps: []Step{}}, began: report.Stored}
			families = append(families, f)
		}
		step := Step{
			Kind: layouts[r.Type].kind, Time: cmp.Or(r.Time, report.Stored), Who: cmp.Or(r.ClientHost, report.Host),
			Detail: report.Account, Place: report.Place, Record: &r,
		}
		if step.Kind != StepClientBegan && step.Kind != StepClientFinished || r.Group == "" {
			f.Steps = append(f.Steps, step)
			if f.Status == Missing {
				f.Topic, f.Tag = cmp.Or(f.Topic, r.Topic), cmp.Or(f.Tag, r.Tags)
			}
			continue
		}
		at := slices.IndexFunc(f.Groups, func(g Group) bool { return sameName(g.Name, r.Group) })
		if at < 0 {
			at, f.Groups = len(f.Groups), append(f.Groups, Group{Name: r.Group, Outcome: Reported})
		}
		f.Groups[at].Steps = append(f.Groups[at].Steps, step)
	}
	return families
}

// pair gives a SubAfter what only its SubBefore has.
func pair(reports []Report) {
	type request struct{ id, message, account string }
	began := map[request]*Record{}
	for i := range reports {
		if r := &reports[i].Record; layouts[r.Type].kind == StepClientBegan {
			began[request{r.RequestID, r.MessageID, reports[i].Account}] = r
		}
	}
	for i := range reports {
		r := &reports[i].Record
		if before := began[request{r.RequestID, r.MessageID, reports[i].Account}]; before != nil && layouts[r.Type].kind == StepClientFinished {
			r.Group, r.Region, r.ClientHost = cmp.Or(r.Group, before.Group), before.Region, before.ClientHost
			if r.Time.IsZero() && !before.Time.IsZero() {
				r.Time = TimeOf(before.Time.UnixMilli() + r.CostMillis)
			}
		}
	}
}

// reportedFamily finds the send that a record is about. Of several with its id, that is
// the one that it names, or else the last that had been made by then.
func reportedFamily(families []*family, r *Record) (found *family) {
	_, position, named := message.ParseID(r.OffsetID)
	for _, f := range families {
		if f.ID != r.MessageID || r.Topic != "" && f.Status != Missing && !sameName(f.Topic, r.Topic) {
			continue
		}
		if named && len(f.copies) > 0 && f.copies[0].Place.Position == position {
			return f
		}
		if found == nil || f.Status == Queued && (found.Status != Queued || isBy(f.Born, r.Time)) {
			found = f
		}
	}
	return found
}

func isBy(born, at time.Time) bool { return at.IsZero() || !born.After(at) }
