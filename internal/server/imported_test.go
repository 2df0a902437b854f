package server_test

import (
	"net/http"
	"testing"

	"github.com/apogeemq/apogee/internal/importer"
	"github.com/apogeemq/apogee/internal/server/servertest"
	"github.com/apogeemq/apogee/internal/wire"
)

func TestImportedAccountCreatesOnlyByUseAndReadsNoDeadLetters(t *testing.T) {
	imported, err := importer.Convert(importer.File{}, importer.File{Text: []byte(
		"accounts: [{accessKey: shop-key, secretKey: shop-secret, topicPerms: [orders=PUB|SUB], groupPerms: [billing=SUB]}]")})
	if err != nil {
		t.Fatal(err)
	}
	run(t, func(r *rig) {
		r.GiveAccounts(imported.Accounts...)
		c, key := r.connect(), imported.Accounts[0].Keys[0]
		c.refuses(wire.NoPermission, "may not create", putTopic(64).signedWith(key))
		c.refuses(wire.NoPermission, "may not create", request{code: wire.UpdateGroup, fields: fields{}, body: `{"groupName": "billing"}`}.signedWith(key))
		r.answers(http.StatusForbidden, "may not create", &key, "PUT topics/orders", "{}")

		sent := c.do(send("one").signedWith(key))
		c.do(pull(0).signedWith(key))
		c.do(sendBack(sent.position()).with("delayLevel", -1).signedWith(key))
		c.refuses(wire.NoPermission, "may not read the dead letters", pull(0).with("topic", deadTopic).signedWith(key))
		r.answers(http.StatusForbidden, "may not read the dead letters", &key, "GET dead-letters/billing", "")
		r.answers(http.StatusOK, `"messages":[{`, servertest.Key("root"), "GET dead-letters/billing", "")
	})
}
