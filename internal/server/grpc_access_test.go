package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
)

// runGuarded gives test accounts whose keys are their names, and a way to change them.
// The sub-accounts of shop may do one thing each with its topic "orders".
func runGuarded(t *testing.T, test func(r *rig, as func(key string) *rpc, change func(string, admin.AccountChange))) {
	t.Helper()
	run(t, func(r *rig) {
		m := &masters{rig: r}
		keyOf := func(id string) auth.Key { return auth.Key{ID: id, Secret: auth.Secret("secret of " + id)} }
		file := auth.File{Version: 1}
		add := func(name string, role auth.Role, namespace string, rules ...string) {
			account := auth.Account{Name: name, Role: role, Namespace: namespace, Keys: []auth.Key{keyOf(strings.TrimPrefix(name, "shop:"))}}
			for _, text := range rules {
				rule, err := auth.ParseRule(text)
				m.Must(err)
				account.Rules = append(account.Rules, rule)
			}
			file.Accounts = append(file.Accounts, account)
		}
		add("operator", auth.RoleOperator, "")
		add("monitor", auth.RoleMonitor, "")
		add("shop", auth.RoleMain, "shop")
		add("other", auth.RoleMain, "other")
		add("shop:sender", auth.RoleSub, "", "allow publish topic shop%orders")
		add("shop:reader", auth.RoleSub, "", "allow subscribe topic shop%orders", "allow subscribe group shop%billing")
		add("shop:groupless", auth.RoleSub, "", "allow subscribe topic shop%orders")
		add("shop:topicless", auth.RoleSub, "", "allow subscribe group shop%billing")

		api := &adminclient.Client{Addresses: []string{r.Server.Addresses().HTTP.String()}, Dial: m.Dial}
		_, err := adminclient.Call[any](r.Context(), api, http.MethodPost, "accounts", file)
		m.Must(err)
		api.Key = new(keyOf("operator"))
		as := func(key string) *rpc { return r.rpc().with("x-mq-namespace", "shop").signedBy(key, "secret of "+key) }
		as("shop").subscribed("orders").send(letter("first"))
		test(r, as, func(name string, change admin.AccountChange) {
			_, err := adminclient.Call[any](r.Context(), api, http.MethodPatch, admin.Path("accounts", name), change)
			m.Must(err)
		})
	})
}

func TestEveryGRPCCallIsJudgedByItsNeed(t *testing.T) {
	const consumers, members = "reader", "reader topicless"
	half := &pb.SendResultEntry{MessageId: "id", TransactionId: "1"}
	// Beside these, the operator and shop itself may make each call.
	table := map[string]struct {
		request proto.Message
		allowed string
	}{
		"QueryRoute":                      {&pb.QueryRouteRequest{Topic: resource("orders")}, "monitor sender reader groupless"},
		"Telemetry":                       {subscribing("orders", pb.ClientType_PUSH_CONSUMER), consumers},
		"Heartbeat":                       {&pb.HeartbeatRequest{Group: resource("billing")}, members},
		"NotifyClientTermination":         {&pb.NotifyClientTerminationRequest{Group: resource("billing")}, members},
		"SendMessage":                     {letter("x"), "sender"},
		"EndTransaction":                  {ending(half, pb.TransactionResolution_COMMIT), "sender"},
		"RecallMessage":                   {recalling(half), "sender"},
		"QueryAssignment":                 {&pb.QueryAssignmentRequest{Topic: resource("orders"), Group: resource("billing")}, consumers},
		"ReceiveMessage":                  {receiving("orders"), consumers},
		"AckMessage":                      {acking("handle"), consumers},
		"ChangeInvisibleDuration":         {changing("handle", time.Second), consumers},
		"ForwardMessageToDeadLetterQueue": {forwarding("handle"), consumers},
	}
	runGuarded(t, func(r *rig, as func(string) *rpc, _ func(string, admin.AccountChange)) {
		methods := pb.File_apogee_service_proto.Services().Get(0).Methods()
		equal(r, "rows", len(table), methods.Len())
		for i := range methods.Len() {
			method := string(methods.Get(i).Name())
			row := table[method]
			for _, stranger := range []*rpc{r.rpc(), r.rpc().signedBy("shop", "wrong"), r.rpc().signedBy("", ""), r.rpc().with("authorization", "Basic x")} {
				stranger.is(stranger.with("x-mq-namespace", "shop").status(method, row.request), pb.Code_UNAUTHORIZED, "not authenticated")
			}
			for key := range strings.FieldsSeq("operator monitor shop other sender reader groupless topicless") {
				status := as(key).status(method, row.request)
				allowed := strings.Contains("operator shop "+row.allowed, key)
				equal(r, fmt.Sprintf("%s may call %s (%v)", key, method, status), status.Code != pb.Code_FORBIDDEN && status.Code != pb.Code_UNAUTHORIZED, allowed)
			}
		}
	})
}

func TestGRPCFirstUseNeedsTheRightToCreate(t *testing.T) {
	runGuarded(t, func(r *rig, as func(string) *rpc, change func(string, admin.AccountChange)) {
		rule, _ := auth.ParseRule("allow publish topic shop%*")
		change("shop:sender", admin.AccountChange{AddRules: []auth.Rule{rule}})
		c, request := as("sender"), letter("x")
		request.Messages[0].Topic.Name = "new"
		c.is(c.status("SendMessage", request), pb.Code_FORBIDDEN, "create")
		as("shop").send(request)
		c.send(request)
	})
}

func TestDisabledAccountLosesItsOpenGRPCCalls(t *testing.T) {
	runGuarded(t, func(r *rig, as func(string) *rpc, change func(string, admin.AccountChange)) {
		c, request := as("reader"), receiving("orders")
		c.drain("orders")
		telemetry, _ := c.settle(subscribing("orders", pb.ClientType_SIMPLE_CONSUMER))
		request.LongPollingTimeout = nil
		poll := c.open("ReceiveMessage", request, time.Minute)
		synctest.Wait()
		change("shop:reader", admin.AccountChange{Disabled: new(true)})
		status, _ := c.collect(poll)
		c.is(status, pb.Code_UNAUTHORIZED, "disabled")
		c.is(c.next(telemetry).Status, pb.Code_UNAUTHORIZED, "disabled")
		c.is(c.status("ReceiveMessage", request), pb.Code_UNAUTHORIZED, "disabled")
	})
}

func TestOnlyWhoMayPublishIsAskedAboutAGRPCTransaction(t *testing.T) {
	runGuarded(t, func(r *rig, as func(string) *rpc, _ func(string, admin.AccountChange)) {
		other := as("other")
		stream, _ := other.settle(publishing())
		asked := make(chan error, 1)
		go func() { asked <- stream.RecvMsg(new(pb.TelemetryCommand)) }()
		as("sender").send(letter("secret", asHalf))
		time.Sleep(time.Minute)
		equal(r, "questions to another account", len(asked), 0)
	})
}

func TestAccountsRateHoldsOverGRPC(t *testing.T) {
	runGuarded(t, func(r *rig, as func(string) *rpc, change func(string, admin.AccountChange)) {
		change("shop", admin.AccountChange{MessageRate: new(int64(1))})
		c := as("sender")
		for range 20 {
			if c.status("SendMessage", letter("x")).Code == pb.Code_TOO_MANY_REQUESTS {
				return
			}
		}
		r.Fatal("20 sends at once passed a rate of 1")
	})
}

func TestOverheardGRPCSignatureServesForADay(t *testing.T) {
	runGuarded(t, func(r *rig, as func(string) *rpc, _ func(string, admin.AccountChange)) {
		c := as("sender")
		at := func(date string) *pb.Status {
			return c.signedAt(date, "sender", "secret of sender").status("SendMessage", letter("x"))
		}
		// It is midnight at the start of 2000: the outermost time zones, other forms, another calendar.
		for _, date := range []string{"19991231T120000Z", "20000101T140000Z", "2000-01-01T00:00:00.5+00:00", "13781011T000000Z"} {
			c.is(at(date), pb.Code_OK, "")
		}
		c.is(at("19991230T230000Z"), pb.Code_UNAUTHORIZED, "set both clocks")
		c.is(at("sendershop%orders"), pb.Code_UNAUTHORIZED, "must be a date")

		const almostStale = "19991231T000100Z"
		c.is(at(almostStale), pb.Code_OK, "")
		time.Sleep(2 * time.Minute)
		c.is(at(almostStale), pb.Code_UNAUTHORIZED, "set both clocks")
	})
}
