package console

import (
	"slices"

	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/doctor"
)

// ailment is a kind of finding in general. The broker's own words, which have the
// figures, are English, so other languages also show the advice.
type ailment struct {
	Name, Advice phrase
	// Grave ones lose, repeat or hold up messages.
	Grave bool
}

var ailments = map[doctor.Kind]ailment{
	doctor.MismatchedSubscriptions: {say("Members subscribe differently"), say("Give all members of the group the same topics and filters."), true},
	doctor.TwinIDs:                 {say("Two processes share a client id"), say("Give each process an instance name of its own."), false},
	doctor.TooManyMembers:          {say("More members than queues"), say("Run fewer members, or add queues."), false},
	doctor.LeavingMember:           {say("A member keeps leaving"), say("Keep it running: each time it leaves, unfinished messages are repeated."), false},
	doctor.UnreadTopic:             {say("Nobody reads this topic"), say("Start a consumer, or delete the topic if it is not needed."), false},
	doctor.ExpiringBacklog:         {say("Unread messages are expiring"), say("Start, resume or add consumers, and raise the retention to win time."), true},
	doctor.StuckQueue:              {say("An ordered queue is stuck"), say("Mend the consumer, or skip the message that blocks the queue."), true},
	doctor.MixedConsumers:          {say("Two kinds of consumer in one group"), say("Run one kind of consumer in a group, or most messages go to both."), true},
	doctor.StuckMessageGroup:       {say("A message group is stuck"), say("Mend the consumer, or skip the message that blocks the queue."), true},
	doctor.SlowPoll:                {say("Kafka consumers poll too slowly"), say("Lower max.poll.records, handle records in parallel, or raise max.poll.interval.ms."), true},
	doctor.HeldQueue:               {say("A queue is held by a filter"), say("Give all members of the group the same topics and filters."), true},
}

type findingView struct {
	doctor.Finding
	ailment
}

type findingsView struct {
	Shown []findingView
	More  bool
}

// findings has the grave ones first. A broker looks at groups before topics, whose findings are slight.
func (v *visit) findings(most int) (view findingsView, err error) {
	found, err := adminclient.Diagnose(v.ctx, v.brokers, v.brokers, doctor.DefaultStuckAfter, most+1)
	var slight []findingView
	for _, f := range found {
		a, known := ailments[f.Kind]
		if !known { // It is from a newer broker.
			a = ailment{Name: named(string(f.Kind))}
		}
		if a.Grave {
			view.Shown = append(view.Shown, findingView{f, a})
		} else {
			slight = append(slight, findingView{f, a})
		}
	}
	view.Shown = slices.Concat(view.Shown, slight)[:min(len(found), most)]
	view.More = len(found) > most
	return view, err
}

func listFindings(v *visit) error {
	const most = 200
	view, err := v.findings(most)
	if err := v.tolerate(len(view.Shown) > 0, err); err != nil {
		return err
	}
	return v.render("doctor", say("Doctor"), view)
}
