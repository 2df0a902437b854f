package journey

import (
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/trace"
)

const (
	// maxTraceBody is room for the 128,000 characters at which clients cut a trace message.
	maxTraceBody     = 512 << 10
	maxTracedReports = 2 << 10
)

var traceInflater message.Inflater

// addReports takes the records about the key from a client's trace message, and reports
// whether it has any. They carry the keys of the messages that they tell of, so the search
// finds them in whichever topic, and no topic has to be named as one for traces.
func (l *lookup) addReports(m message.Stored) bool {
	report := trace.Report{Place: l.placeOf(m), Stored: trace.TimeOf(m.StoreTime()), Host: m.Message().BornHost.String()}
	if naming.IsSharedTraceTopic(report.Place.Topic) {
		report.Account = strings.TrimPrefix(string(m.Properties().Get(message.PropertyTraceWriter)), trace.Nobody)
	}
	isOwn := report.Account != "" && l.seesAccount(report.Account)
	if m.QueueOffset() == message.NotQueued || m.Properties().Get(message.PropertyTag) != nil || !isOwn && !l.sees(m) {
		return false
	}
	body, err := traceInflater.Inflate(m.Body(), m.SysFlag(), maxTraceBody)
	if err != nil || len(body) > maxTraceBody || !trace.HasRecords(body) {
		return false
	}
	found := false
	for report.Record = range trace.Records(body) {
		if r := &report.Record; r.MessageID == string(l.key) || slices.Contains(r.Keys, string(l.key)) {
			if found = true; len(l.facts.Reports) < maxTracedReports {
				l.facts.Reports = append(l.facts.Reports, report)
			}
		}
	}
	if found {
		l.copies++
	}
	return found
}

// seesAccount reports whether the caller is an account, its main account or an operator.
func (l *lookup) seesAccount(name string) bool {
	own, other := l.Guard.Accounts().NameOf(l.caller), auth.Account{Name: name}
	return own == name || own == other.Owner() || l.Guard.Sees(l.caller, auth.OperateCluster)
}
