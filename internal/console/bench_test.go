//go:build unix

package console_test

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/server"
)

// crowd gives each topic four queues and a message, and each group a place in three topics.
// Nobody reads the other topics, so the doctor has thousands of findings.
func (v *visitor) crowd(topics, groups int) {
	each := func(count int, method string, request func(n int) (path string, body any)) {
		var running errgroup.Group
		running.SetLimit(32)
		for n := range count {
			running.Go(func() error {
				path, body := request(n)
				_, err := adminclient.Call[struct{}](v.Context(), v.api, method, path, body)
				return err
			})
		}
		v.must(running.Wait())
	}
	each(topics, http.MethodPut, func(n int) (string, any) { return fmt.Sprint("topics/topic-", n), admin.NewTopic{} })
	each(topics, http.MethodPost, func(n int) (string, any) {
		return fmt.Sprintf("topics/topic-%d/messages", n), admin.Send{Body: `{"order":1}`, Keys: []string{fmt.Sprint("key-", n)}}
	})
	each(groups, http.MethodPut, func(n int) (string, any) { return fmt.Sprint("groups/group-", n), admin.GroupChange{} })
	each(3*groups, http.MethodPost, func(n int) (string, any) {
		return fmt.Sprintf("groups/group-%d/reset", n/3), admin.Reset{Topic: fmt.Sprint("topic-", n), Moves: []admin.Move{{Queue: 0}, {Queue: 1}, {Queue: 2}, {Queue: 3}}}
	})
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkPages has 10,000 topics and 1,000 groups.
func BenchmarkPages(b *testing.B) {
	v := start(b, func(*server.Config) {})
	v.crowd(10_000, 1000)
	v.addAccounts(operator, auth.Account{Name: "watch", Role: auth.RoleMonitor})
	visitors := map[string]*visitor{"operator": v.as("admin"), "monitor": v.as("watch")}
	for _, page := range [][3]string{
		{"overview", "operator", "/"},
		{"overview-for-monitor", "monitor", "/"},
		{"charts", "operator", "/charts"},
		{"doctor", "operator", "/doctor"},
		{"trace", "operator", "/search?q=key-77"},
		{"trace-nothing", "operator", "/search?q=nothing"},
		{"topics", "operator", "/topics"},
		{"topics-filtered", "operator", "/topics?q=9999"},
		{"topic", "operator", "/topics/topic-77"},
		{"groups", "operator", "/groups"},
		{"group", "operator", "/groups/group-77"},
		{"messages", "operator", "/messages?topic=topic-77"},
		{"dead-letters", "operator", "/dead-letters"},
		{"timers", "operator", "/timers"},
		{"cluster", "operator", "/cluster"},
		{"free", "operator", "/cluster/free?before=2100-01-01T00:00:00Z"},
		{"audit", "operator", "/audit"},
	} {
		b.Run(page[0], func(b *testing.B) {
			visitor, before := *visitors[page[1]], cpuTime(b)
			visitor.TB = b
			for b.Loop() {
				visitor.get(page[2]).is(http.StatusOK).lacks("incomplete")
			}
			b.ReportMetric(float64((cpuTime(b)-before).Microseconds())/1000/float64(b.N), "cpu-ms/op")
		})
	}
}
