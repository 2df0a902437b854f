package auth

import (
	"strings"

	"github.com/apogeemq/apogee/internal/naming"
)

// handOverPrefix starts the name of a group that clients derive from another's.
const handOverPrefix = "%HANDOVER%"

// Judged returns the need as rules see it: a name that is derived from a group stands for that group.
func (n Need) Judged() Need {
	if !strings.HasPrefix(n.Name, "%") {
		return n
	}
	if n.Kind == Groups {
		n.Name = strings.TrimPrefix(n.Name, handOverPrefix)
		return n
	}
	group, derived := strings.CutPrefix(n.Name, naming.RetryPrefix)
	if !derived {
		group, derived = strings.CutPrefix(n.Name, naming.DeadLetterPrefix)
		if derived && n.Action != See && n.Action&Subscribe != 0 {
			n.Action = n.Action&^Subscribe | DeadLetters
		}
	}
	if !derived {
		return n
	}
	if n.Action != See && n.Action&Publish != 0 { // It is consumers who send there.
		n.Action = n.Action&^Publish | Subscribe
	}
	return OnGroup(n.Action, group).Judged()
}

// IsShared reports whether the clients of all accounts use a topic by themselves: for
// traces, or as the model of new topics. Any account may publish there, and no pattern
// but the name itself gives more.
func IsShared(topic string) bool {
	return topic == "TBW102" || naming.IsSharedTraceTopic(topic)
}

// namespaceOf returns what stands before a name's first %, or nothing.
func namespaceOf(name string) string {
	return name[:max(strings.IndexByte(name, '%'), 0)]
}

// SharerOf names the share that a group counts against. It is empty only without
// accounts: the groups outside all namespaces have one share together.
func (d *Directory) SharerOf(group string) string {
	if d.Open() {
		return ""
	}
	return "%" + d.OwnerOf(naming.RetryTopic(group))
}
