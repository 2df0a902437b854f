package admin

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/doctor"
)

// FindingPage is what the doctor has found in some groups and topics.
type FindingPage struct {
	Findings []doctor.Finding `json:"findings"`
	Paging
}

// Groups and topics are paged as one sorted list of names with these prefixes.
const (
	groupPatient = "group."
	topicPatient = "topic."
)

func (a *api) doctor(r *http.Request) (any, error) {
	q, stuckAfter := queryOf(r), Duration(doctor.DefaultStuckAfter)
	if q.Has("stuckAfter") {
		if err := stuckAfter.UnmarshalText([]byte(q.Get("stuckAfter"))); err != nil {
			q.refuse("stuckAfter: %v", err)
		}
	}
	var patients []string
	for _, g := range a.broker.Groups() {
		if a.seesGroup(r, g.Name) {
			patients = append(patients, groupPatient+g.Name)
		}
	}
	for _, topic := range seen(r, a.broker.Topics(), a.seesTopic) {
		patients = append(patients, topicPatient+topic)
	}
	visit, hidden := doctor.NewVisit(a.broker, time.Duration(stuckAfter)), a.findingsFilter(r)
	each, paging, err := pageOfNames(q, patients, func(patient string) (*[]doctor.Finding, error) {
		examine := visit.Topic
		if strings.HasPrefix(patient, groupPatient) {
			examine = visit.Group
		}
		_, name, _ := strings.Cut(patient, ".")
		findings, err := examine(name)
		if findings = slices.DeleteFunc(findings, hidden); len(findings) == 0 {
			return nil, err
		}
		return &findings, err
	})
	return FindingPage{append([]doctor.Finding{}, slices.Concat(each...)...), paging}, err
}

// findingsFilter returns what tells the findings that name something which the caller may not see.
func (a *api) findingsFilter(r *http.Request) (hidden func(doctor.Finding) bool) {
	isOperator, readership := a.broker.Sees(callerOf(r), auth.OperateCluster), sync.OnceValues(a.broker.Readership)
	return func(f doctor.Finding) bool {
		if f.Group != "" {
			return f.Topic != "" && !a.seesTopic(r, f.Topic)
		}
		if isOperator {
			return false
		}
		// One about a topic alone names its readers.
		readers, err := readership()
		return err != nil || slices.ContainsFunc(readers[f.Topic], func(group string) bool { return !a.seesGroup(r, group) })
	}
}
