package server_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/server/servertest"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	served       = http.StatusOK
	unauthorized = http.StatusUnauthorized
)

var rootKey, shopKey, appKey = servertest.Key("root"), servertest.Key("shop"), servertest.Key("shop:app")

func addKey(key auth.Key, othersExpire time.Time) string {
	body, _ := json.Marshal(admin.AccountChange{AddKey: &key, OthersExpire: othersExpire})
	return string(body)
}

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(b)
}

func TestKeysOverlapExpireAndSurviveACrash(t *testing.T) {
	var logged lockedText
	run(t, func(r *rig) {
		r.GiveAccounts(servertest.Account("shop", auth.RoleMain))
		next := auth.NewKey()
		next.Secret = "hush-next"
		r.answers(served, "changed", shopKey, "PATCH accounts/shop", addKey(next, time.Now().Add(time.Minute)))
		r.Kill()
		r.answers(unauthorized, "needs an access key", nil, "GET self", "")
		r.answers(served, "shop", shopKey, "GET self", "")
		r.answers(served, "shop", &next, "GET self", "")
		time.Sleep(time.Minute)
		r.answers(unauthorized, "expired", shopKey, "GET self", "")
		r.answers(unauthorized, "wrong", &auth.Key{ID: "hush-next", Secret: "swapped"}, "GET self", "")

		r.answers(served, "changed", rootKey, "PATCH accounts/shop", `{"disableKey": "`+next.ID+`"}`)
		r.answers(unauthorized, "disabled", &next, "GET self", "")
		r.answers(served, "changed", rootKey, "PATCH accounts/shop", `{"enableKey": "`+next.ID+`"}`)
		r.answers(served, "shop", nil, "GET self", "", "Authorization", "Bearer "+next.Token(time.Now().Add(time.Minute)))
		r.answers(unauthorized, "clocks", nil, "GET self", "", "Authorization", "Bearer "+next.Token(time.Now().Add(-time.Second)))
		fmt.Fprint(&logged, r.answers(served, "key "+next.ID+" disabled", rootKey, "GET audit", ""))
	}, func(c *server.Config) {
		c.Log = slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	if text := logged.text.String(); strings.Contains(text, "hush-") || !strings.Contains(text, "msg=audit") {
		t.Errorf("the logs have a secret, or no audit:\n%s", text)
	}
}

func TestMainAccountCannotWidenItsRights(t *testing.T) {
	run(t, func(r *rig) {
		r.GiveAccounts(servertest.Account("shop", auth.RoleMain), servertest.Account("shop:app", auth.RoleSub), servertest.Account("bank", auth.RoleMain))
		for _, try := range [][2]string{
			{"PATCH accounts/shop", `{"namespace": "bank"}`}, {"PATCH accounts/shop", `{"addRules": ["allow all topic *"]}`},
			{"PATCH accounts/shop", `{"messageRate": 5}`}, {"DELETE accounts/shop", ""}, {"PUT accounts/other", `{}`}, {"PUT accounts/bank:spy", `{}`},
			{"PATCH accounts/shop:app", `{"unsigned": ["0.0.0.0/0"]}`}, {"PATCH accounts/shop:app", addKey(*servertest.Key("bank"), time.Time{})},
		} {
			r.answers(forbidden, "denied", shopKey, try[0], try[1])
		}
		r.answers(http.StatusBadRequest, "only they", shopKey, "PUT accounts/shop:boss", `{"role": "operator"}`)
		r.answers(http.StatusBadRequest, "namespace", shopKey, "PATCH accounts/shop:app", `{"namespace": "free"}`)
		r.answers(forbidden, "denied", appKey, "PATCH accounts/shop:app", `{"addRules": ["allow all topic *"]}`)

		r.answers(served, "changed", shopKey, "PATCH accounts/shop:app", `{"addRules": ["allow all topic *", "allow all topic bank%*"]}`)
		r.answers(forbidden, "may not create", appKey, "PUT topics/bank%25t", `{}`)
		r.answers(served, "created", appKey, "PUT topics/shop%25t", `{}`)
		r.answers(served, "changed", rootKey, "PATCH accounts/shop", `{"addRules": ["deny all topic shop%t"]}`)
		r.answers(forbidden, "may not see", appKey, "GET topics/shop%25t", "")
	})
}

func TestAccountsStayConsistentAndOperable(t *testing.T) {
	run(t, func(r *rig) {
		const invalid = http.StatusBadRequest
		r.answers(invalid, "must be an operator", nil, "PUT accounts/shop", `{}`)
		r.GiveAccounts(servertest.Account("shop", auth.RoleMain), servertest.Account("shop:app", auth.RoleSub))
		for _, try := range [][3]string{
			{"DELETE accounts/root", "", "must be an operator"}, {"PATCH accounts/root", `{"disabled": true}`, "must be an operator"},
			{"PATCH accounts/root", `{"deleteKey": "key-root"}`, "must be an operator"}, {"DELETE accounts/shop", "", "delete it last"},
			{"PUT accounts/twin", `{"namespace": "shop"}`, "cannot both own"}, {"PUT accounts/none:app", `{}`, "needs a main account"},
			{"PATCH accounts/root", addKey(*shopKey, time.Time{}), "in use"}, {"PATCH accounts/shop", `{"disableKey": "typo"}`, "no such access key"},
			{"PUT accounts/w", `{"role": "monitor", "rules": ["allow all topic *"]}`, "can only deny"},
		} {
			r.answers(invalid, try[2], rootKey, try[0], try[1])
		}
		r.answers(http.StatusConflict, "exists", rootKey, "PUT accounts/shop", `{}`)

		// What a deleted account has left is not within reach of a star.
		r.answers(served, "created", shopKey, "PUT topics/shop%25t", `{}`)
		r.answers(served, "deleted", shopKey, "DELETE accounts/shop:app", "")
		r.answers(served, "deleted", rootKey, "DELETE accounts/shop", "")
		r.GiveAccounts(servertest.Account("bank", auth.RoleMain, "allow all topic *"))
		r.answers(forbidden, "denied", servertest.Key("bank"), "GET topics/shop%25t", "")
		r.answers(unauthorized, "unknown", shopKey, "GET self", "")
	})
}

func TestSharedTopicDoesNotShowItsOtherReaders(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(send("m"))
		c.do(send("m").with("b", "bank%own"))
		c.do(commit(0).with("consumerGroup", "bank%audit"))
		c.do(commit(0).with("consumerGroup", "shop%g").with("topic", "bank%own"))
		r.GiveAccounts(servertest.Account("bank", auth.RoleMain), servertest.Account("shop", auth.RoleMain, "allow subscribe topic orders"))
		time.Sleep(11 * time.Minute)
		for _, request := range []string{"GET topics/orders", "GET doctor", "GET groups", "GET groups/shop%25g/lag"} {
			r.answers(served, "bank", rootKey, request, "")
			if body := r.answers(served, "", shopKey, request, ""); strings.Contains(body, "bank") {
				r.Errorf("%s: %s", request, body)
			}
		}
	})
}

func TestCursorDoesNotTellOfAnotherAccountsTimers(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		for range 10_001 {
			q := send("m", "TIMER_DELAY_SEC", "3600")
			q.flags = wire.FlagOneWay
			c.start(q)
		}
		c.do(send("m", "TIMER_DELAY_SEC", "7200", "UNIQ_KEY", "own").with("b", "shop%t"))
		r.GiveAccounts(servertest.Account("shop", auth.RoleMain))
		var first listing
		if err := json.Unmarshal([]byte(r.answers(served, `"next":"~`, shopKey, "GET timers", "")), &first); err != nil {
			r.Fatal(err)
		}
		r.answers(served, `"id":"own"`, shopKey, "GET timers?from="+first.Next, "")
		r.answers(served, `"next":`, shopKey, "GET timers?limit=1&from="+first.Next, "") // As if another's came after it.
	})
}

func TestUnsignedClientsAreMappedListedAndLimited(t *testing.T) {
	run(t, func(r *rig) {
		legacy := servertest.Account("legacy", auth.RoleMain, "allow publish topic orders", "allow publish,create topic new-*", "allow publish topic absent")
		legacy.Unsigned = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
		r.connect().do(send("m"))
		r.GiveAccounts(legacy)
		c := r.connect()
		c.do(send("m"))
		c.do(send("m").with("b", "new-1"))
		c.do(send("m").with("b", "RMQ_SYS_TRACE_TOPIC"))
		c.refuses(wire.NoPermission, "which its first use would do", send("m").with("b", "absent"))
		c.refuses(wire.NoPermission, "may not publish", send("m").with("b", "SHOP_REPLY_TOPIC"))
		r.answers(served, `"address":"127.0.0.1","account":"legacy"`, rootKey, "GET unsigned", "")
		r.answers(forbidden, "without credentials", nil, "PATCH accounts/legacy", addKey(auth.NewKey(), time.Time{}))

		r.answers(served, "changed", rootKey, "PATCH accounts/legacy", `{"messageRate": 2}`)
		for _, status := range []int{served, served, http.StatusTooManyRequests} {
			r.answers(status, "", nil, "POST topics/orders/messages", `{"body": "m"}`)
		}
		r.answers(served, "changed", rootKey, "PATCH accounts/legacy", `{"unsigned": []}`)
		r.answers(unauthorized, "", nil, "GET self", "")
	})
}

func TestWebPagesCannotDriveTheAPI(t *testing.T) {
	run(t, func(r *rig) {
		for _, request := range []string{"GET topics", "GET cluster", "GET backup", "GET /metrics"} {
			r.answers(forbidden, "localhost", nil, request, "", "Host", "rebound.example")
		}
		r.answers(forbidden, "another site", nil, "PUT topics/t", `{}`, "Origin", "https://evil.example")
		r.answers(forbidden, "another site", nil, "POST cluster/force", "", "Sec-Fetch-Site", "cross-site")
		r.answers(forbidden, "another site", nil, "GET backup", "", "Sec-Fetch-Site", "cross-site")
		r.answers(served, "", nil, "GET topics", "", "Sec-Fetch-Site", "none")

		legacy := servertest.Account("legacy", auth.RoleOperator)
		legacy.Unsigned = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
		r.GiveAccounts(legacy)
		r.answers(served, "", rootKey, "GET topics", "", "Host", "mq.example:8080")
		r.answers(served, "", nil, "GET topics", "")
		r.answers(unauthorized, "by a name", nil, "GET topics", "", "Host", "rebound.example")
		r.answers(forbidden, "another site", rootKey, "PUT topics/t", `{}`, "Origin", "https://evil.example")
	})
}

func TestFloodOfRefusalsLeavesChangesAndLittleInTheLog(t *testing.T) {
	run(t, func(r *rig) {
		const flood = 12_000
		sent := r.connect().do(send("m")).position()
		bank := servertest.Account("bank", auth.RoleMain)
		bank.Unsigned = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
		r.GiveAccounts(bank)
		r.answers(served, "", rootKey, "GET topics/orders/messages", "")
		r.answers(served, "created", rootKey, "PUT topics/before", `{}`)
		c := r.connect()
		for i := range flood {
			q := send("m").with("b", fmt.Sprint("topic-", i))
			q.flags = wire.FlagOneWay
			if c.start(q); i%1000 == 0 {
				time.Sleep(time.Second)
			}
		}
		if grown := c.do(send("m").with("b", "bank%t")).position() - sent; grown > 50_000 {
			r.Errorf("the log has grown by %d bytes", grown)
		}
		r.Stop()
		r.Start()

		var counted int64
		for _, e := range r.auditLog(r.API(), auth.Refusal) {
			counted += e.Count
		}
		equal(r, "refusals", counted, flood)
		changes, exports := r.auditLog(r.API(), auth.Change), r.auditLog(r.API(), auth.Export)
		equal(r, "changes", len(changes), 3)
		equal(r, "the last", fmt.Sprintln(changes[0].Account, changes[0].From, changes[0].What), "root 127.0.0.1 PUT /api/v1/topics/before: created\n")
		equal(r, "exports", fmt.Sprintln(len(exports), exports[0].What), "1 GET /api/v1/topics/orders/messages\n")
	})
}

func TestAuditLogKeepsTheNewestOfEachKind(t *testing.T) {
	run(t, func(r *rig) {
		r.GiveAccounts(servertest.Account("shop", auth.RoleMain))
		r.answers(served, "created", shopKey, "PUT topics/shop%25t", `{}`)
		many := make([]auth.Account, 2100)
		for round := range 5 {
			for i := range many {
				many[i] = auth.Account{Name: fmt.Sprint("a", i), Role: auth.RoleMain, Disabled: round%2 == 0}
			}
			time.Sleep(time.Second)
			r.GiveAccounts(many...)
		}
		events := r.auditLog(r.API(), auth.Change)
		equal(r, "events", len(events), 10_001)
		equal(r, "the oldest", events[10_000].Account, "shop")
		equal(r, "in order", slices.IsSortedFunc(events, func(a, b admin.Event) int { return b.Time.Compare(a.Time) }), true)
	})
}
