package server_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

const notAuthenticated, notPermitted = "not authenticated", "permission denied"

func TestEachRequestProvesItsCallerAnew(t *testing.T) {
	runTenants(t, func(r *rig) {
		c := r.connect()
		c.do(send("one").inShop().by(asShop))
		c.refuses(wire.NoPermission, notAuthenticated, send("two").inShop())
		c.refuses(wire.NoPermission, notAuthenticated, send("two").inShop().by(asShop).with("b", "shop%payroll"))
		c.refuses(wire.NoPermission, "another account's", send("two").with("b", "rival%orders").by(asRival))
		equal(r, "stored", c.do(pull(0).inShop().by(asShop)).bodies(), "one")
	})
}

func TestFieldAddedAfterSigningSteersNothing(t *testing.T) {
	runTenants(t, func(r *rig) {
		c := r.connect()
		c.do(send("found", "KEYS", "k").inShop().by(asShop))
		c.expect(wire.QueryNotFound, findKey("k").inShop().with("_UNIQUE_KEY_QUERY", true).by(asShop))
		equal(r, "bodies", c.do(findKey("k").inShop().by(asShop).with("_UNIQUE_KEY_QUERY", true)).bodies(), "found")
	})
}

func TestAnotherAccountsPositionLooksEmpty(t *testing.T) {
	runTenants(t, func(r *rig) {
		shop, rival := r.connect(), r.connect()
		sent, open := shop.do(send("ours").inShop().by(asShop)), shop.do(half("open").inShop().by(asShop))
		traced, replied := shop.do(send("ours").with("b", "RMQ_SYS_TRACE_TOPIC").by(asShop)), shop.do(send("ours").with("b", "DefaultCluster_REPLY_TOPIC").by(asShop))
		rollBack := func(at int64) request { return end(open, wire.TransactionRollback).with("commitLogOffset", at) }
		for position, ask := range map[int64]func(int64) request{
			sent.position(): func(at int64) request { return sendBack(at).with("group", "rival%readers") },
			open.position(): rollBack, traced.position(): rollBack, replied.position(): rollBack,
		} {
			for _, ask := range []func(int64) request{ask, findAt} {
				remark := func(at int64) string {
					return strings.Replace(rival.expect(wire.SystemError, ask(at).by(asRival)).Remark, fmt.Sprint(at), "N", 1)
				}
				equal(r, "the refusal", remark(position), remark(position+1))
			}
		}
		shop.do(end(open, wire.TransactionCommit).by(asShop))
	})
}

func TestCheckBackStaysInItsAccount(t *testing.T) {
	runTenants(t, func(r *rig) {
		sender, rival, heir := r.connect(), r.connect(), r.connect()
		sender.do(half("open").inShop().by(asShop))
		sender.socket.Close()
		rival.do(producerHeartbeat("rival").by(asRival))
		time.Sleep(10 * time.Second)
		heir.do(producerHeartbeat("heir").by(asSender))
		time.Sleep(40 * time.Second)
		equal(r, "check-backs to the rival and the heir", fmt.Sprint(len(rival.pushes()), len(heir.pushes())), "0 1")
	})
}

func TestReplyReachesOnlyTheAccountThatAsked(t *testing.T) {
	runTenants(t, func(r *rig) {
		requester, rival, responder := r.connect(), r.connect(), r.connect()
		reply := send("pong", "CORRELATION_ID", "7", "REPLY_TO_CLIENT", "asker").with("b", "DefaultCluster_REPLY_TOPIC")
		reply.code = wire.SendReplyV2
		requester.do(producerHeartbeat("asker").by(asSender))
		requester.do(send("ping", "CORRELATION_ID", "7", "REPLY_TO_CLIENT", "asker").with("b", "DefaultCluster_REPLY_TOPIC").by(asSender))
		rival.do(producerHeartbeat("asker").by(asRival))
		rival.do(send("ping", "CORRELATION_ID", "7", "REPLY_TO_CLIENT", "asker").with("b", "rival%orders").by(asRival))

		// The requester does not answer, so the reply is offered to all who may have it.
		responder.refuses(wire.SystemError, "did not answer", reply.by(asReader))
		equal(r, "replies to the requester and the rival", fmt.Sprint(len(requester.pushes()), len(rival.pushes())), "1 0")
	})
}

func TestRefusedGroupDoesNotStarveTheRestOfAHeartbeat(t *testing.T) {
	runTenants(t, func(r *rig) {
		c, operator := r.connect(), r.connect()
		c.refuses(wire.NoPermission, notPermitted, joining("1", shopGroup, "rival%orders", "rival%spies", shopTopic, "rival%readers", "rival%orders").by(asRival))
		members := func(group string) request {
			return about(wire.GetConsumerList).with("consumerGroup", group).by(asOperator)
		}
		operator.do(members("rival%readers"))
		operator.refuses(wire.SystemError, "no consumer", members("rival%spies"))
		operator.refuses(wire.SystemError, "no consumer", members(shopGroup))
	})
}

func TestHandOverLocksBelongToTheirGroup(t *testing.T) {
	runTenants(t, func(r *rig) {
		long := shopGroup + strings.Repeat("g", 105)
		lock := func(name, membersOf, topic string) request {
			return request{code: wire.LockQueues, body: fields{"consumerGroup": name, "membersOf": membersOf, "clientId": "1", "mqSet": []fields{{"topic": topic}}}}
		}
		shop, rival := r.connect(), r.connect()
		for _, group := range []string{shopGroup, long} {
			name := wire.HandOverGroup(group)
			equal(r, "granted", strings.Contains(string(shop.do(lock(name, group, shopTopic).by(asShop)).body), shopTopic), true)
			rival.refuses(wire.NoPermission, notPermitted, lock(name, group, "rival%orders").by(asRival))
			rival.refuses(wire.NoPermission, notPermitted, lock(name, "", "rival%orders").by(asRival))
			rival.refuses(wire.InvalidParameter, "hand queues over", lock(name, "rival%readers", "rival%orders").by(asRival))
		}
		rival.refuses(wire.NoPermission, notPermitted, lock("rival%readers", "", shopTopic).by(asRival))
	})
}

func TestToolReadsWithoutAGroupAndCommitsNothing(t *testing.T) {
	runTenants(t, func(r *rig) {
		const tools = "TOOLS_CONSUMER"
		r.connect().do(send("one").inShop().by(asShop))
		c := r.connect()
		c.do(joining("1", tools, shopTopic).by(asReader))
		read := pull(0).inShop().with("consumerGroup", tools)
		equal(r, "bodies", c.do(read.by(asReader)).bodies(), "one")
		r.connect().refuses(wire.NoPermission, notPermitted, read.by(asRival))
		c.refuses(wire.NoPermission, notPermitted, read.with("sysFlag", wire.PullHasSubscription|wire.PullCommitsOffset).by(asReader))
	})
}

func TestLostRightsEndHeldPullsAndMembershipAtOnce(t *testing.T) {
	for name, change := range map[string]request{
		"disabled":     changeShop("userStatus", "disable"),
		"new secret":   changeShop("password", "another secret"),
		"denied topic": putPolicy(asShop, "Deny", "Topic:"+shopTopic, "Sub"),
		"denied group": putPolicy(asShop, "Deny", "Group:shop%bill*", "All"),
	} {
		t.Run(name, func(t *testing.T) {
			runTenants(t, func(r *rig) {
				member, reader, bystander := r.connect(), r.connect(), r.connect()
				member.do(joining("1", shopGroup, shopTopic).by(asShop))
				held := reader.start(longPoll(0).inShop().by(asShop))
				others := bystander.start(longPoll(0).with("topic", "rival%orders").with("consumerGroup", "rival%readers").by(asRival))
				equal(r, "held", isPending(held), true)

				r.connect().do(change)
				equal(r, "still held", isPending(held), false)
				reader.await(wire.NoPermission, held)
				time.Sleep(time.Second)
				equal(r, "the member is gone", member.isClosed(), true)
				equal(r, "another account's pull is held", isPending(others), true)
			})
		})
	}
}

func TestFirstAccountEndsWhatNobodySignedFor(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		held := c.start(longPoll(0))
		equal(r, "held", isPending(held), true)
		key := keyOfTenant(asOperator)
		r.connect().do(request{code: wire.CreateUser, body: fields{"username": key.ID, "password": string(key.Secret), "userType": "Super"}})
		c.await(wire.NoPermission, held)
		r.connect().do(send("one").by(asOperator))
	})
}

func TestUnsignedConnectionIsOfTheAccountThatHasItsRange(t *testing.T) {
	runTenants(t, func(r *rig) {
		r.Stop()
		a := auth.Account{Name: "legacy", Role: auth.RoleMain, Namespace: "legacy", Unsigned: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}
		equal(r, "mapping", server.AddAccounts(r.Disk, r.Config.DataDir, a), nil)
		r.Start()
		time.Sleep(time.Second)
		c := r.connect()
		c.do(send("one").with("b", "legacy%orders"))
		c.refuses(wire.NoPermission, notPermitted, send("one").inShop())
		c.refuses(wire.NoPermission, "another account's", send("one").inShop().by(asShop))
		r.connect().refuses(wire.NoPermission, notAuthenticated, send("one").with("b", "legacy%orders").by("nobody"))
	})
}

func TestOldClientIsNotRefusedAnOffsetButLeftWaiting(t *testing.T) {
	runTenants(t, func(r *rig) {
		c, q := r.connect(), about(wire.QueryConsumerOffset).inShop()
		c.refuses(wire.NoPermission, notPermitted, q.by(asRival))
		q.version = 409
		equal(r, "unanswered", isPending(c.start(q.by(asRival))), true)
	})
}

func TestPoliciesBecomeRulesAndNeverWiderOnes(t *testing.T) {
	runTenants(t, func(r *rig) {
		operator, app := r.connect(), r.connect()
		create := request{code: wire.CreateUser, body: fields{"username": "app", "password": "app's secret"}}.by(asOperator)
		operator.do(create)
		operator.do(create)
		operator.refuses(wire.InvalidParameter, "exists", request{code: wire.CreateUser, body: fields{"username": "app", "password": "another one"}}.by(asOperator))
		sending := send("one").signedWith(auth.Key{ID: "app", Secret: "app's secret"})
		app.refuses(wire.NoPermission, notPermitted, sending)

		operator.do(putPolicy("app", "Allow", "*", "All"))
		operator.do(putPolicy("app", "Deny", "Topic:*", "Sub"))
		operator.do(putPolicy("app", "Deny", "Topic:*", "Pub"))
		app.refuses(wire.NoPermission, notPermitted, sending)
		subject := fields{"subject": "User:app"}
		equal(r, "the ACL", string(operator.do(request{code: wire.GetACL, fields: subject}.by(asOperator)).body),
			`{"subject":"User:app","policies":[{"policyType":"Custom","entries":[{"resource":"*","actions":["All"],"sourceIps":[],"decision":"Allow"},`+
				`{"resource":"Topic:*","actions":["Pub"],"sourceIps":[],"decision":"Deny"}]}]}`)
		operator.do(request{code: wire.DeleteACL, fields: subject}.with("resource", "Topic:*").by(asOperator))
		app.do(sending)

		operator.refuses(wire.InvalidParameter, "both or neither", putPolicy("app", "Allow", "Topic:a", "Update"))
		operator.refuses(wire.InvalidParameter, "Topic:NAME", putPolicy("app", "Allow", "Cluster:DefaultCluster", "Get"))
		equal(r, "users", string(operator.do(request{code: wire.ListUsers, fields: fields{"filter": "app"}}.by(asOperator)).body),
			`[{"username":"app","userType":"Normal","userStatus":"enable"}]`)
		for range 2 {
			operator.do(request{code: wire.DeleteUser, fields: fields{"username": "app"}}.by(asOperator))
		}
		r.connect().refuses(wire.NoPermission, notAuthenticated, sending)
	})
}

func TestRelayedConnectionKeepsItsIdentity(t *testing.T) {
	runCluster(t, func(m *masters) {
		m.stopMaster("a")
		m.startMaster("a", func(c *server.Config) { withTenants(m.T, c) })
		m.giveLead("a")
		time.Sleep(time.Second)
		shop := m.master("c")
		shop.do(send("one").inShop().by(asShop))
		m.master("c").refuses(wire.NoPermission, notAuthenticated, pull(0).inShop())
		m.master("c").refuses(wire.NoPermission, notPermitted, pull(0).inShop().by(asRival))

		// A leader that stops in silence leaves a pull in doubt, which is then repeated.
		held := shop.start(longPoll(1).inShop().by(asShop))
		equal(m, "held", isPending(held), true)
		for _, other := range []string{"b", "c"} {
			defer m.Network.Cut(m.configs["a"].IP, m.configs[other].IP)()
			defer m.Network.Cut(m.configs[other].IP, m.configs["a"].IP)()
		}
		shop.await(wire.PullNotFound, held)

		held = shop.start(longPoll(1).inShop().by(asShop))
		equal(m, "held", isPending(held), true)
		m.master("b").do(changeShop("userStatus", "disable"))
		shop.await(wire.NoPermission, held)
	})
}

func TestCommitMakesNoGroupWithoutTheRightToCreate(t *testing.T) {
	runTenants(t, func(r *rig) {
		shop, reader := r.connect(), r.connect()
		shop.do(send("one").inShop().by(asShop))
		reader.refuses(wire.NoPermission, "first use", commit(1).inShop().by(asReader))
		shop.do(commit(0).inShop().by(asShop))
		reader.do(commit(1).inShop().by(asReader))
	})
}
