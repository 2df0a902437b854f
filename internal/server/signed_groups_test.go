package server_test

import (
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/server/servertest"
	"github.com/apogeemq/apogee/internal/wire"
)

func TestMemberLosesItsConnectionWithAGroupThatItsHeartbeatLeavesOut(t *testing.T) {
	runTenants(t, func(r *rig) {
		member, former := r.connect(), r.connect()
		member.do(joining("1", shopGroup, shopTopic).by(asShop))
		former.do(joining("2", shopGroup, shopTopic).by(asShop))
		former.do(request{code: wire.UnregisterClient, fields: fields{"consumerGroup": shopGroup, "clientID": "2"}}.by(asShop))
		member.do(joining("1").by(asShop))
		former.do(joining("2").by(asShop))

		r.connect().do(putPolicy(asShop, "Deny", "Group:"+shopGroup, "All"))
		time.Sleep(time.Second)
		equal(r, "the member is gone", member.isClosed(), true)
		equal(r, "the one that had left is gone", former.isClosed(), false)
	})
}

func TestResetByMqadminMakesNoGroup(t *testing.T) {
	run(t, func(r *rig) {
		r.connect().do(send("one"))
		r.GiveAccounts(servertest.Account("keeper", auth.RoleMain, "allow administer topic,group *"))
		c, key := r.connect(), *servertest.Key("keeper")
		c.expect(wire.SubscriptionGroupNotExist, about(wire.ResetGroupOffsets).with("group", "fresh").with("timestamp", 1).with("isForce", true).signedWith(key))
		c.expect(wire.SubscriptionGroupNotExist, about(wire.GetGroupConfig).with("group", "fresh").signedWith(key))
	})
}
