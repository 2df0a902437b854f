package server_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/remoting"
	"github.com/apogeemq/apogee/internal/wire"
)

var rewriteOperations = flag.Bool("rewrite-operations", false, "rewrite the tables of operations in docs/permissions.md")

const (
	permissionsPage = "../../docs/permissions.md"
	// lastCode is beyond any of RocketMQ's.
	lastCode = 250_000
	// shopsBody is in every message of the shop, and privateName in what no probe names.
	shopsBody, privateName = "private body", "unnamed"
)

// visitor is a column of the tables.
type visitor struct {
	heading string
	key     auth.Key
}

var visitors = []visitor{
	{"Anonymous", auth.Key{}},
	{"Wrong key", auth.Key{ID: asOperator, Secret: "a wrong secret"}},
	{"Other account", keyOfTenant(asRival)},
	{"Sub-account, publish", keyOfTenant(asSender)},
	{"Sub-account, subscribe", keyOfTenant(asReader)},
	{"Monitor", keyOfTenant(asMonitor)},
	{"Owner", keyOfTenant(asShop)},
	{"Operator", keyOfTenant(asOperator)},
}

// walk asks for the shop's things with every request, as everyone.
type walk struct {
	*rig
	shop       *conn
	sent, open frame
}

// stock gives the shop again whatever the last request may have taken.
func (w *walk) stock() {
	if w.shop != nil {
		w.shop.socket.Close()
	}
	w.shop = w.connect()
	w.shop.do(putTopic(1).inShop().by(asShop))
	w.shop.do(request{code: wire.UpdateGroup, body: fields{"groupName": shopGroup}}.by(asShop))
	w.shop.do(joining(privateName, shopGroup, shopTopic, "shop%"+privateName, "shop%"+privateName).by(asShop))
	w.shop.do(send(shopsBody).with("b", "shop%"+privateName).by(asShop))
	w.sent = w.shop.do(send(shopsBody, "KEYS", "key").inShop().by(asShop))
	w.open = w.shop.do(half(shopsBody + w.sent.fields["msgId"]).inShop().by(asShop)) // An equal one would be taken for a retry.
}

// probe has every field by which any request names a topic, a group or a message.
func (w *walk) probe(code wire.Code, topic, group string) request {
	queue := fields{"topic": topic, "brokerName": "broker-a", "queueId": 0}
	subscription := fields{"topic": topic, "subString": "*"}
	return request{code: code, fields: fields{
		"topic": topic, "b": topic, "consumerGroup": group, "group": group, "groupName": group,
		"srcGroup": group, "destGroup": group, "producerGroup": producers, "a": producers, "clientId": "probe", "clientID": "probe",
		"queueId": 0, "e": 0, "queueOffset": w.sent.fields["queueOffset"], "commitOffset": 0, "maxMsgNums": 1, "sysFlag": wire.PullHasSubscription, "subscription": "*",
		"offset": w.sent.position(), "msgId": w.sent.fields["msgId"], "commitLogOffset": w.open.position(), "commitOrRollback": wire.TransactionRollback,
		"key": "key", "maxNum": 1, "timestamp": 0, "beginTimestamp": 0, "endTimestamp": int64(1<<63 - 1),
		"readQueueNums": 1, "writeQueueNums": 1, "perm": 6, "invisibleTime": 1000, "pollTime": 0, "bornTime": 1, "initMode": 0,
		"statsName": "TOPIC_PUT_NUMS", "statsKey": topic, "brokerName": "broker-a",
		"username": "nobody", "subject": "User:nobody", "cluster": "DefaultCluster", "namespace": "ORDER_TOPIC_CONFIG",
	}, body: fields{
		"topic": topic, "consumerGroup": group, "groupName": group, "clientId": "probe", "clientID": "probe",
		"mqSet": []fields{queue}, "subscriptionData": subscription, "mode": "PULL", "messageModel": "CLUSTERING",
		"consumerDataSet": []fields{{"groupName": group, "subscriptionDataSet": []fields{subscription}}},
		"topicConfigList": []fields{{"topicName": topic, "readQueueNums": 1, "writeQueueNums": 1, "perm": 6}},
		"groupConfigList": []fields{{"groupName": group}},
		"acks":            []fields{{"c": group, "t": topic, "r": "0"}},
	}}
}

// try reports whether a visitor gets past the check, and fails the test if it learns what it should not.
func (w *walk) try(c *conn, code wire.Code, v visitor) (allowed bool) {
	defer c.socket.Close()
	q := w.probe(code, shopTopic, shopGroup)
	if code == wire.PutSetting || code == wire.DeleteSetting {
		q = q.with("key", shopTopic)
	}
	if v.key.ID != "" {
		q = q.signedWith(v.key)
	}
	var reply frame
	select {
	case reply = <-c.start(q):
	case <-time.After(time.Minute):
		w.Fatalf("request %d of %s gets no answer", code, v.heading)
	}
	told := fmt.Sprint(reply.fields, string(reply.body))
	switch id := v.key.ID; {
	case id == asRival && (strings.Contains(told, "shop") || strings.Contains(told+reply.Remark, privateName)),
		id == keyOfTenant(asSender).ID && strings.Contains(told, "shop%"+privateName),
		slices.Contains([]string{asRival, asMonitor, keyOfTenant(asSender).ID}, id) && strings.Contains(told, shopsBody),
		strings.Contains(told, "secret of"):
		w.Errorf("request %d tells %s: %.300q", code, v.heading, told)
	}
	if reply.Code == wire.NoPermission {
		return !strings.Contains(reply.Remark, notAuthenticated) && !strings.Contains(reply.Remark, notPermitted)
	}
	return !strings.HasPrefix(reply.Remark, "no such message at position")
}

// table has a row for each set of requests that admit the same visitors.
func (w *walk) table(names map[wire.Code]string, connect func() *conn) string {
	rows := map[string][]string{}
	for _, code := range slices.Sorted(maps.Keys(names)) {
		var row string
		w.stock()
		for i, v := range visitors {
			allowed := w.try(connect(), code, v)
			if isStranger, isOperator := i < 2, i == len(visitors)-1; isStranger && allowed || isOperator && !allowed {
				w.Errorf("request %d of %s: allowed is %v", code, v.heading, allowed)
			}
			if row += map[bool]string{true: " yes |", false: " no |"}[allowed]; allowed && !strings.Contains(names[code], "GET_") {
				w.stock()
			}
		}
		rows[row] = append(rows[row], fmt.Sprintf("%d `%s`", code, names[code]))
	}
	text := "| Requests |"
	for _, v := range visitors {
		text += " " + v.heading + " |"
	}
	lines := []string{text, strings.Repeat("|---", len(visitors)+1) + "|"}
	for _, row := range slices.SortedFunc(maps.Keys(rows), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(b, a)) }) {
		lines = append(lines, "| "+strings.Join(rows[row], ", ")+" |"+row)
	}
	return strings.Join(lines, "\n")
}

// served finds the codes that the name server knows, by asking.
func (w *walk) served(names map[wire.Code]string) map[wire.Code]string {
	c, served := w.nameServer(), map[wire.Code]string{}
	for code := range wire.Code(1000) {
		if reply := <-c.start(request{code: code, fields: fields{"namespace": "ORDER_TOPIC_CONFIG"}}.by(asOperator)); reply.Code == wire.NotSupported {
			continue
		}
		if served[code] = names[code]; names[code] == "" {
			w.Errorf("the name server serves request %d, which this test has no name for", code)
		}
	}
	return served
}

var nameServerRequests = map[wire.Code]string{
	100: "PUT_KV_CONFIG", 101: "GET_KV_CONFIG", 102: "DELETE_KV_CONFIG", 105: "GET_ROUTEINFO_BY_TOPIC", 106: "GET_BROKER_CLUSTER_INFO",
	206: "GET_ALL_TOPIC_LIST_FROM_NAMESERVER", 216: "DELETE_TOPIC_IN_NAMESRV",
}

func brokerRequests() map[wire.Code]string {
	names := map[wire.Code]string{}
	for code := range wire.Code(lastCode) {
		if name := remoting.RequestName(code); name != "" {
			names[code] = name
		}
	}
	return names
}

// A check of only one of the things that a request names would let the others through.
func TestNoRequestReachesAnotherAccountThroughSomethingOfOnesOwn(t *testing.T) {
	const ownTopic, ownGroup = "rival%orders", "rival%readers"
	runTenants(t, func(r *rig) {
		w := &walk{rig: r}
		state := func() string {
			var all []string
			for _, code := range []wire.Code{wire.GetMaxOffset, wire.GetTopicConfig, wire.GetGroupConfig, wire.QueryConsumerOffset, wire.GetConsumerList} {
				reply := <-w.shop.start(about(code).with("group", group).inShop().by(asShop))
				all = append(all, fmt.Sprint(reply.Code, reply.fields, string(reply.body)))
			}
			return strings.Join(all, "\n")
		}
		for _, code := range slices.Sorted(maps.Keys(brokerRequests())) {
			w.stock()
			before := state()
			for _, mix := range [][2]string{{ownTopic, ownGroup}, {ownTopic, shopGroup}, {shopTopic, ownGroup}} {
				c := r.connect()
				c.do(putTopic(1).with("topic", ownTopic).by(asRival))
				c.do(joining("probe", ownGroup, ownTopic).by(asRival))
				reply := <-c.start(w.probe(code, mix[0], mix[1]).by(asRival))
				for _, f := range append(c.pushes(), reply) {
					if told := fmt.Sprint(f.fields, f.Remark, string(f.body)); strings.Contains(told, shopsBody) || strings.Contains(told, privateName) {
						r.Errorf("request %d about %v tells: %.300q", code, mix, told)
					}
				}
				c.socket.Close()
			}
			equal(r, fmt.Sprint("the shop after request ", code), state(), before)
			w.shop.do(end(w.open, wire.TransactionCommit).by(asShop))
		}
	})
}

func TestEveryRequestAdmitsWhomTheDocsSay(t *testing.T) {
	runTenants(t, func(r *rig) {
		w := &walk{rig: r}
		r.checkPermissionsPage("broker", w.table(brokerRequests(), r.connect))
		r.checkPermissionsPage("name server", w.table(w.served(nameServerRequests), r.nameServer))
		r.connect().refuses(wire.NoPermission, notAuthenticated, request{code: 9999})
		r.connect().refuses(wire.NotSupported, "9999", request{code: 9999}.by(asOperator))
	})
}

func (r *rig) checkPermissionsPage(of, table string) {
	page, err := os.ReadFile(permissionsPage)
	equal(r, "reading the page", err, nil)
	heading := "\n### Requests to a " + of + "\n\n"
	before, rest, found := strings.Cut(string(page), heading)
	equal(r, "the page has"+heading, found, true)
	switch documented, after, _ := strings.Cut(rest, "\n\n"); {
	case *rewriteOperations:
		equal(r, "writing the page", os.WriteFile(permissionsPage, []byte(before+heading+table+"\n\n"+after), 0o600), nil)
	case documented != table:
		r.Errorf("docs/permissions.md lacks this table. If it is right, run this test with -rewrite-operations.\n%s", table)
	}
}
