package server_test

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/server/servertest"
	"github.com/apogeemq/apogee/internal/wire"
)

// The tenants' accounts, and what the shop has.
const (
	asOperator = "root"
	asMonitor  = "watch"
	asShop     = "shop"
	asSender   = "shop:sender"
	asReader   = "shop:reader"
	asRival    = "rival"

	shopTopic, shopGroup = "shop%orders", "shop%billing"
)

func keyOfTenant(name string) auth.Key {
	return auth.Key{ID: strings.ReplaceAll(name, ":", "."), Secret: auth.Secret("secret of " + name)}
}

// withTenants leaves their accounts in a new data directory.
func withTenants(t *testing.T, c *server.Config) {
	t.Helper()
	account := func(name string, role auth.Role, rules ...string) auth.Account {
		a := servertest.Account(name, role, rules...)
		a.Keys = []auth.Key{keyOfTenant(name)}
		return a
	}
	equal(t, "adding accounts", server.AddAccounts(c.FS, c.DataDir,
		account(asOperator, auth.RoleOperator), account(asMonitor, auth.RoleMonitor),
		account(asShop, auth.RoleMain), account(asRival, auth.RoleMain),
		account(asSender, auth.RoleSub, "allow publish topic "+shopTopic),
		account(asReader, auth.RoleSub, "allow subscribe topic "+shopTopic, "allow subscribe group "+shopGroup),
	), nil)
}

func runTenants(t *testing.T, test func(*rig)) {
	t.Helper()
	run(t, func(r *rig) {
		r.Stop()
		withTenants(r.T, &r.Config)
		r.Start()
		time.Sleep(time.Second)
		test(r)
	})
}

// by returns the request signed with an account's key.
func (q request) by(account string) request { return q.signedWith(keyOfTenant(account)) }

func (q request) signedWith(key auth.Key) request {
	var plain, signed wire.Frame
	if err := plain.Decode(q.encode(0)); err != nil {
		panic(err)
	}
	e := wire.NewSigner(key.ID, string(key.Secret)).Begin(nil, plain.Header)
	for _, field := range plain.Fields {
		e.Bytes(string(field.Name), field.Value)
	}
	if err := signed.Decode(e.End(plain.Body)); err != nil {
		panic(err)
	}
	all := fields{wire.AccessKeyField: key.ID, wire.SignatureField: string(signed.Field(wire.SignatureField))}
	maps.Copy(all, q.fields)
	q.fields = all
	return q
}

// inShop turns one of the usual requests to the shop's topic and group.
func (q request) inShop() request {
	for name, value := range q.fields {
		switch value {
		case topic:
			q.fields[name] = shopTopic
		case group:
			q.fields[name] = shopGroup
		}
	}
	return q
}

// joining is the heartbeat of a consumer of each group, given with its topic.
func joining(clientID string, groupsAndTopics ...string) request {
	var consumers []fields
	for i := 0; i < len(groupsAndTopics); i += 2 {
		consumers = append(consumers, fields{"groupName": groupsAndTopics[i], "subscriptionDataSet": []fields{{"topic": groupsAndTopics[i+1], "subString": "*"}}})
	}
	return request{code: wire.Heartbeat, body: fields{"clientID": clientID, "consumerDataSet": consumers}}
}

func changeShop(field, value string) request {
	return request{code: wire.UpdateUser, body: fields{"username": asShop, field: value}}.by(asOperator)
}

func putPolicy(name, decision, resource string, actions ...string) request {
	entry := fields{"resource": resource, "actions": actions, "decision": decision}
	return request{code: wire.CreateACL, body: fields{"subject": "User:" + name, "policies": []fields{{"entries": []fields{entry}}}}}.by(asOperator)
}
