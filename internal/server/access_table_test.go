package server_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/server/servertest"
)

// Who is served. The topic T and the group G belong to shop, whose sub-account may subscribe to both.
const (
	operators = "root"
	monitors  = "root watch"
	owners    = "root shop"
	readers   = "root shop shop:app"
	seers     = "root shop shop:app watch"
	everyone  = "root shop shop:app watch bank"
)

// How the others are turned away.
const (
	forbidden = http.StatusForbidden
	absent    = http.StatusNotFound
	sifted    = http.StatusOK // They get a list without shop's things.
)

// adminTable has a request for each route. $M, $D and $H are the positions of a message, a timer and a half message.
var adminTable = []struct {
	request, body string
	served        string
	otherwise     int
}{
	{"GET /metrics", "", monitors, forbidden},
	{"GET /debug/pprof/", "", operators, forbidden},
	{"GET /debug/pprof/profile?seconds=x", "", "", forbidden},
	{"GET /debug/pprof/trace", "", "", forbidden},
	{"GET overview", "", monitors, forbidden},
	{"GET self", "", everyone, 0},
	{"GET brokers", "", everyone, 0},
	{"GET doctor", "", seers, sifted},

	{"GET topics?all=true&limit=1", "", seers, sifted},
	{"GET topics/$T", "", seers, forbidden},
	{"GET topics/%25DLQ%25$G", "", seers, forbidden},
	{"GET topics/RMQ_SYS_TRACE_TOPIC", "", monitors, forbidden},
	{"GET topics/$T/messages", "", readers, forbidden},
	{"GET topics/$T/messages?key=k", "", readers, forbidden},
	{"GET topics/%25DLQ%25$G/messages", "", readers, forbidden},
	{"GET messages/$M", "", readers, absent},
	{"GET groups?limit=1", "", seers, sifted},
	{"GET groups/$G", "", seers, forbidden},
	{"GET groups/$G/lag", "", seers, forbidden},
	{"GET groups/$G/members", "", seers, forbidden},
	{"GET groups/$G/reset?topic=$T&to=end", "", seers, forbidden},
	{"GET groups/$G/skip?topic=$T&queue=0", "", readers, forbidden},
	{"GET dead-letters", "", seers, sifted},
	{"GET dead-letters/$G", "", readers, forbidden},
	{"GET timers", "", readers, sifted},
	{"GET timers?topic=$T&id=$D", "", readers, sifted},
	{"GET transactions?state=open", "", readers, sifted},
	{"GET trace?key=id-1", "", readers, sifted},
	{"GET trace/facts?key=k", "", readers, sifted},
	{"GET trace/facts?position=$M", "", readers, sifted},
	{"GET drain", "", seers, sifted},
	{"POST reshape/routes", `{"topics": ["$T"]}`, seers, sifted},

	{"POST topics/$T/messages", `{"body": "b"}`, owners, forbidden},
	{"PUT topics/$T-2", `{}`, owners, forbidden},
	{"PATCH topics/$T", `{"readable": true}`, owners, forbidden},
	{"DELETE topics/$T-2", "", owners, forbidden},
	{"PUT groups/$G-2", `{}`, owners, forbidden},
	{"DELETE groups/$G-2", "", owners, forbidden},
	{"POST groups/$G/pause", "", owners, forbidden},
	{"POST groups/$G/resume", "", owners, forbidden},
	{"POST groups/$G/skip", `{"topic": "$T", "queue": 0, "offset": 0}`, owners, forbidden},
	{"POST groups/$G/reset", `{"topic": "$T", "moves": [{"to": 0}]}`, owners, forbidden},
	{"POST groups/$G/start", `{"topic": "$T"}`, owners, forbidden},
	{"POST groups/bank%25g/start", `{"topic": "$T"}`, operators, forbidden},
	{"POST groups/bank%25g/skip", `{"topic": "$T", "queue": 0, "offset": 0}`, operators, forbidden},
	{"POST groups/bank%25g/reset", `{"topic": "$T", "moves": [{"to": 0}]}`, operators, forbidden},
	{"POST dead-letters/$G/replay", `{"limit": 1}`, owners, forbidden},
	{"POST messages/$M/redeliver", `{"group": "$G"}`, owners, forbidden},
	{"DELETE timers/$D", "", owners, absent},
	{"POST transactions/$H/rollback", "", owners, absent},

	{"GET accounts", "", owners, sifted},
	{"GET accounts/shop:app", "", owners, absent},
	{"PUT accounts/shop:new", `{}`, owners, forbidden},
	{"PATCH accounts/shop:app", `{"messageRate": 1000}`, owners, forbidden},
	{"DELETE accounts/shop:new", "", owners, forbidden},
	{"POST accounts", `{"version": 1}`, operators, forbidden},
	{"GET account-copies", "", operators, forbidden},
	{"POST account-copies", `{"version": 1}`, operators, forbidden},
	{"GET unsigned", "", operators, forbidden},
	{"GET audit", "", operators, forbidden},

	{"GET reclaim", "", operators, forbidden},
	{"POST reclaim", `{}`, operators, forbidden},
	{"PUT drain", `{}`, operators, forbidden},
	{"POST reshape/shares", `{"topics": ["$T"]}`, operators, forbidden},
	{"POST reshape/backlogs", `{}`, operators, forbidden},
	{"POST reshape/steps", `{}`, operators, forbidden},
	{"GET cluster", "", monitors, forbidden},
	{"GET backup", "", operators, forbidden},
	{"POST cluster/init", "", operators, forbidden},
	{"POST cluster/force", "", operators, forbidden},
	{"POST cluster/add", "", operators, forbidden},
	{"POST cluster/remove", "", operators, forbidden},
	{"POST cluster/promote", "", operators, forbidden},
	{"POST cluster/transfer", "", operators, forbidden},
}

const walkedBody = "for-shop-alone"

// stockShop returns the positions of what it has stored.
func stockShop(r *rig) (message, timer, transaction int64) {
	const t, g = "shop%orders", "shop%billing"
	c := r.connect()
	message = c.do(send(walkedBody, "KEYS", "k", "UNIQ_KEY", "id-1").with("b", t)).position()
	timer = c.do(send(walkedBody, "TIMER_DELAY_SEC", "86400").with("b", t)).position()
	transaction = c.do(half(walkedBody).with("b", t)).position()
	c.do(send(walkedBody).with("b", "shop%unread"))
	c.do(send("trace").with("b", "RMQ_SYS_TRACE_TOPIC"))
	c.do(commit(0).with("topic", t).with("consumerGroup", g))
	c.do(sendBack(message).with("group", g).with("delayLevel", -1))
	r.GiveAccounts(servertest.Account("shop", auth.RoleMain), servertest.Account("shop:app", auth.RoleSub, "allow subscribe topic,group *"),
		servertest.Account("watch", auth.RoleMonitor), servertest.Account("bank", auth.RoleMain, "allow all topic,group *"))
	time.Sleep(5 * time.Second) // For the figures.
	return message, timer, transaction
}

func TestEveryAdminRouteAgainstEveryCaller(t *testing.T) {
	run(t, func(r *rig) {
		message, timer, transaction := stockShop(r)
		positions := []string{"$M", fmt.Sprint(message), "$D", fmt.Sprint(timer), "$H", fmt.Sprint(transaction)}
		ask := func(key *auth.Key, request, body string, names ...string) (int, string) {
			inBody := strings.NewReplacer(names...)
			inPath := strings.NewReplacer(strings.Split(strings.ReplaceAll(strings.Join(names, " "), "%", "%25"), " ")...)
			reply := r.ask(key, inPath.Replace(request), inBody.Replace(body))
			return reply.StatusCode, string(reply.body)
		}
		existing := append([]string{"$T", "shop%orders", "$G", "shop%billing"}, positions...)
		missing := []string{"$T", "shop%nothing", "$G", "shop%nobody", "$M", "1", "$D", "1", "$H", "1"}
		blur := regexp.MustCompile(`orders|nothing|billing|nobody|\d+`)

		for _, row := range adminTable {
			for _, key := range []*auth.Key{nil, {ID: servertest.Key("root").ID, Secret: "wrong"}, {ID: "nobody", Secret: servertest.Key("root").Secret}} {
				if status, body := ask(key, row.request, row.body, existing...); status != http.StatusUnauthorized || strings.Contains(body, "shop") {
					r.Errorf("%s with key %v: %d %.200s", row.request, key, status, body)
				}
			}
			for _, name := range []string{"bank", "watch", "shop:app", "shop", "root"} {
				admitted := slices.Contains(strings.Fields(row.served), name)
				if !admitted && name == "root" { // It would take long.
					continue
				}
				status, body := ask(servertest.Key(name), row.request, row.body, existing...)
				var fault string
				switch {
				case strings.Contains(body, "hush-") && row.request != "GET account-copies" && row.request != "GET backup":
					fault = "shows a secret"
				case name == "watch" && strings.Contains(body, walkedBody):
					fault = "shows a body"
				case admitted && (status == http.StatusUnauthorized || strings.Contains(body, `"code":"denied"`) || status != http.StatusOK && strings.HasPrefix(row.request, "GET")):
					fault = "is refused"
				case admitted && row.otherwise == sifted && !strings.Contains(body, "shop"):
					fault = "leaves out too much"
				case admitted:
				case status != row.otherwise || status == sifted && strings.Contains(body, "shop"):
					fault = "is served"
				default:
					if _, other := ask(servertest.Key(name), row.request, row.body, missing...); blur.ReplaceAllString(other, "") != blur.ReplaceAllString(body, "") {
						fault = "tells what exists from what does not, which gets " + other
					}
				}
				if fault != "" {
					r.Errorf("%s as %s %s: %d %.300s", row.request, name, fault, status, body)
				}
			}
		}
		for _, path := range []string{"/healthz", "/readyz"} {
			r.answers(http.StatusOK, "ok", nil, "GET "+path, "")
		}
	}, func(c *server.Config) { c.Profile = true })
}

// The routes are read from the source, so that none can be added without a row.
func TestAdminTableHasEveryRoute(t *testing.T) {
	files, _ := filepath.Glob("../admin/*.go")
	mux, patterns := http.NewServeMux(), map[string]bool{}
	for _, file := range append(files, "http.go") {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`"([A-Z]+ /(?:api/v1/|metrics)[^"]*|/debug/[^"]*)"[:,]`).FindAllStringSubmatch(string(source), -1) {
			if pattern := match[1]; !patterns[pattern] && !strings.HasSuffix(file, "_test.go") {
				patterns[pattern] = true
				mux.Handle(pattern, http.NotFoundHandler())
			}
		}
	}
	for _, row := range adminTable {
		method, path, _ := strings.Cut(row.request, " ")
		request, _ := http.NewRequest(method, "http://localhost"+apiPath(path), nil)
		_, pattern := mux.Handler(request)
		if pattern == "" {
			t.Errorf("%s has no route", row.request)
		}
		patterns[pattern] = false
	}
	for pattern, unwalked := range patterns {
		if unwalked {
			t.Errorf("adminTable has no row for %s", pattern)
		}
	}
}
