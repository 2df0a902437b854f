package cli_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/server"
)

// keyFile returns the flag that names a new file for credentials.
func (r *rig) keyFile(content string) string {
	path := filepath.Join(r.TempDir(), "credentials")
	if content != "" {
		r.must(os.WriteFile(path, []byte(content), 0o600))
	}
	return "--credentials=" + path
}

func TestAccountsFromTheFirstToARotatedKey(t *testing.T) {
	r := newRig(t)
	r.has(r.run("account whoami"), "no accounts")
	root := " " + r.keyFile("")
	first, said := r.exits(0, "", strings.Fields("account init"+root)...)
	r.has(said, "account admin: set up on broker-a")
	r.fails("topic list", "not authenticated")
	r.fails("account init "+r.keyFile(""), "apogee account create")
	r.fails("topic list "+r.keyFile("APOGEE_ACCESS_KEY=half\n"), "must have both")

	shop := r.keyFile(r.run("account create shop --namespace shop --rate 100 --byte-rate 512KiB" + root))
	const rule = "allow publish,create topic shop%orders*"
	printed, _ := r.exits(0, "", "account", "create", "shop:app", "--rule", rule, shop)
	app := " " + r.keyFile(printed)
	r.has(r.run("account whoami"+app), "shop:app sub shop")
	r.run("topic create shop%orders" + app)
	r.fails("topic delete shop%orders --yes"+app, `may not administer topic "shop%orders"`)
	r.has(r.run("account show shop:app "+shop), rule, "works")
	equalText(r, strings.Join(strings.Fields(r.run("account list " + shop))[6:], " "), "shop main shop 1 0 100 messages a second; 512 KiB a second shop:app sub - 1 1 -")

	r.exits(1, "", "account", "update", "shop:app", "--drop-rule", "allow publish topic shop%orders*", shop)
	r.exits(0, "", "account", "update", "shop:app", "--drop-rule", rule, shop)
	r.fails("topic show shop%orders"+app, "permission denied")

	next := " " + r.keyFile(r.run("account rotate shop:app --overlap 1h "+shop))
	r.run("account whoami" + app)
	oldKey := strings.TrimPrefix(strings.Fields(printed)[0], "APOGEE_ACCESS_KEY=")
	r.run("account disable shop:app --key " + oldKey + root)
	r.fails("account whoami"+app, "disabled")
	r.run("account whoami" + next)
	r.run("account disable shop" + root)
	r.fails("account whoami"+next, "disabled")
	r.run("account enable shop" + root)
	r.run("account delete shop:app --yes " + shop)

	r.run("account update shop --unsigned 127.0.0.1" + root)
	r.has(r.run("account unsigned --json"+root), `"clients":[]`)
	audit := r.run("audit" + root)
	r.has(audit, "account shop:app: deleted", "- "+rule, "refusal shop:app 127.0.0.1")
	for _, key := range []string{first, printed} {
		if secret := strings.TrimPrefix(strings.Fields(key)[1], "APOGEE_SECRET_KEY="); strings.Contains(audit+r.run("account list --json"+root), secret) {
			t.Error("a secret is listed")
		}
	}
}

func TestAccountsReachEveryMasterAndAMissedChangeIsReported(t *testing.T) {
	r, _ := newMasters(t)
	root := " " + r.keyFile("")
	r.run("account init" + root)
	r.await("the name server lists both again", func() bool {
		c := r.start(nil, strings.Fields("broker list"+root)...)
		return c.wait() == 0 && strings.Contains(c.stdout.String(), "broker-b")
	})
	shop := " " + r.keyFile(r.run("account create shop --namespace shop"+root))
	r.has(r.run("topic create shop%orders"+shop), "created on broker-a", "created on broker-b")

	r.run("account disable shop --broker broker-b" + root)
	r.has(r.fails("account list"+root, "broker-a missed a change", "apogee account sync"), "differs on broker-a")
	r.fails("doctor"+root, "apogee account sync")
	r.has(r.run("account sync"+root), "account shop: brought to revision 2 on broker-a")
	r.run("account list" + root)
	r.fails("account whoami"+shop, "disabled")

	// Each misses something, and the one that has missed the disabling has seen more.
	r.run("account enable shop" + root)
	r.run("account disable shop --broker broker-b" + root)
	r.run("account update shop --rate 5 --broker broker-a" + root)
	r.run("account update shop --rate 7 --broker broker-a" + root)
	r.has(r.run("account sync"+root), "disabled; 7 messages a second")
	r.has(r.run("account list"+root), "disabled; 7 messages a second")

	r.run("account delete shop --yes --broker broker-b" + root)
	r.run("account create shop:late --broker broker-a" + root)
	r.has(r.run("account sync"+root), "shop:late", "deleted")
	if listed := r.run("account list" + root); strings.Contains(listed, "shop") {
		t.Errorf("the deletion is lost:\n%s", listed)
	}

	// Together, bank's keys are too many. That does not hold up the disabling of another.
	r.run("account create bank" + root)
	r.run("account create depot" + root)
	for range 4 {
		r.run("account rotate bank --broker broker-a" + root)
		r.run("account rotate bank --broker broker-b" + root)
	}
	r.run("account disable depot --broker broker-a" + root)
	r.fails("account sync"+root, "8 keys at most")
	r.has(r.run("account show depot"+root), "disabled")
}

func equalText(r *rig, got, want string) {
	r.Helper()
	if got != want {
		r.Errorf("got %q, want %q", got, want)
	}
}

func TestAccountsAreMadeWithNoBrokerRunningAndStayPrivate(t *testing.T) {
	t.Parallel()
	r, home := &rig{T: t, server: "127.0.0.1:0"}, t.TempDir()
	dir, root, file := filepath.Join(home, "data"), " --credentials="+filepath.Join(home, "config", "credentials"), filepath.Join(home, "accounts.json")
	r.must(os.WriteFile(file, []byte(`{"version": 1, "accounts": [{"name": "old", "role": "main", "keys": [{"id": "RocketMQ", "secret": "12345678"}]}]}`), 0o600))
	r.run("account apply " + file + " --data-dir " + dir)
	r.run("account init --data-dir " + dir + root)

	r, _ = startMember(t, func(c *server.Config) { c.DataDir = dir })
	r.has(r.run("account whoami "+r.keyFile("APOGEE_ACCESS_KEY=RocketMQ\r\nAPOGEE_SECRET_KEY=12345678\r\n")), "old main")
	r.fails("account init --data-dir "+dir+root, "leave out --data-dir")
	r.await("the accounts are in the log", func() bool { return len(objects[admin.Event](r, "audit --kind change"+root)) == 2 })
	r.has(r.run("account apply "+file+root), "unchanged")
	r.run("backup " + filepath.Join(home, "backup") + root)
	r.must(filepath.Walk(home, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != home && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return nil // The broker may have deleted a file meanwhile.
	}))
}
