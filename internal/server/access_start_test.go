package server_test

import (
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/server/servertest"
	"github.com/apogeemq/apogee/internal/sim/disk"
)

func (r *rig) cannotStart(words ...string) {
	r.Helper()
	r.Config.FS = r.Disk
	s, err := server.Start(r.Context(), r.Config)
	if err == nil {
		s.Close()
		r.Fatal("it has started")
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			r.Fatalf("%q is missing from: %v", word, err)
		}
	}
}

func (r *rig) addAccounts(accounts ...auth.Account) {
	r.Helper()
	if err := server.AddAccounts(r.Disk, r.Config.DataDir, accounts...); err != nil {
		r.Fatal(err)
	}
}

func TestStartBeyondLoopbackNeedsAnAccount(t *testing.T) {
	for _, fresh := range []bool{true, false} {
		run(t, func(r *rig) {
			r.Stop()
			if r.Config.IP = netip.MustParseAddr("192.0.2.1"); fresh {
				r.Disk = disk.New()
			}
			r.cannotStart("apogee account init --data-dir /data\n", "--insecure")
			r.addAccounts(servertest.Account("shop", auth.RoleMain))
			r.cannotStart("apogee account init")

			r.addAccounts(rootAccount)
			r.Start()
			r.answers(unauthorized, "", nil, "GET topics", "")
			r.answers(served, "operator", rootKey, "GET self", "")
			time.Sleep(time.Second)
			equal(r, "the file is left", slices.Contains(r.Disk.Files("/data"), "/data/new-accounts.json"), false)
			r.Kill()
			r.answers(served, "shop", shopKey, "GET self", "")

			// It does not open the doors again.
			r.Stop()
			r.Config.Insecure = true
			r.Start()
			r.answers(unauthorized, "", nil, "GET topics", "")
		})
	}
}

func TestLostKeyIsReplacedThroughTheDataDirectory(t *testing.T) {
	run(t, func(r *rig) {
		r.GiveAccounts(servertest.Account("shop", auth.RoleMain))
		found := auth.Account{Name: "root", Role: auth.RoleOperator, Keys: []auth.Key{auth.NewKey()}}
		if err := server.AddAccounts(r.Disk, "/data", found); err == nil {
			r.Fatal("it wrote into the directory of a running broker")
		}
		r.Stop()
		r.addAccounts(found)
		r.Start()
		time.Sleep(time.Second)
		r.answers(served, "(data directory)", &found.Keys[0], "GET audit", "")
		r.answers(served, "", rootKey, "GET self", "")
		r.answers(served, "", shopKey, "GET self", "")
	})
}

func (m *masters) self(c *adminclient.Client) error {
	_, err := adminclient.Get[admin.Self](m.Context(), c, "self", nil)
	return err
}

func (m *masters) asMember(name string) *adminclient.Client {
	keeper, err := door.NewKeeper(door.Config{Security: door.Security{Secret: clusterSecret}, Dial: m.Dial, Log: slog.New(slog.DiscardHandler)})
	m.Must(err)
	c := m.admin(name)
	c.Dial = keeper.DialMember
	return c
}

func (m *masters) change(c *adminclient.Client, request string, body any) {
	m.Helper()
	method, path, _ := strings.Cut(request, " ")
	_, err := adminclient.Call[admin.Done](m.Context(), c, method, path, body)
	m.Must(err)
}

func TestGroupBeyondLoopbackIsNeverOpenAndSharesItsAccounts(t *testing.T) {
	runMasters(t, "", func(m *masters) {
		join := func(name string, last byte) {
			m.startMaster(name, func(c *server.Config) {
				c.IP = netip.AddrFrom4([4]byte{192, 0, 2, last})
				host := m.Network.Host(c.IP)
				c.Listen, c.Dial, c.Names, c.Security.Secret = host.Listen, host.Dial, server.DefaultNames(), clusterSecret
				if c.Peers = []string{"192.0.2.1:10912", "192.0.2.2:10912", "192.0.2.3:10912"}; last == 4 {
					c.Peers, c.Master = nil, c.Peers[0]
				}
			})
		}
		for i, name := range replicas {
			join(name, byte(i+1))
		}
		_, err := adminclient.Call[admin.Done](m.Context(), m.admin("b"), http.MethodPost, "cluster/init", nil)
		m.fails(err, "no account yet")
		m.change(m.asMember("b"), "POST cluster/init", nil)
		time.Sleep(10 * time.Second)
		err = m.self(m.admin("c"))
		m.fails(err, "no account yet")
		m.change(m.asMember("c"), "POST accounts", accountFile(rootAccount, servertest.Account("shop", auth.RoleMain)))
		join("d", 4)
		time.Sleep(10 * time.Second)

		// Each answers from its own copy once there is no leader.
		m.change(signedAs("root", m.admin("d")), "PATCH accounts/shop", admin.AccountChange{Disabled: new(true)})
		time.Sleep(2 * time.Second)
		m.stopMaster("a")
		m.stopMaster("b")
		time.Sleep(time.Minute)
		for _, name := range []string{"c", "d"} {
			m.stopMaster(name)
			m.startMaster(name)
			err = m.self(signedAs("root", m.admin(name)))
			m.Must(err)
			err = m.self(signedAs("shop", m.admin(name)))
			m.fails(err, "disabled")
		}
		m.startMaster("a")
		time.Sleep(10 * time.Second)
		equal(m, "the last change", m.auditLog(m.admin("c"), auth.Change)[0].What, "account shop: disabled")
	})
}

func TestFirstAccountWaitsForTheClustersSecret(t *testing.T) {
	runMasters(t, "b", func(m *masters) {
		_, err := adminclient.Call[admin.Done](m.Context(), m.admin("b"), http.MethodPost, "accounts", accountFile(rootAccount))
		m.fails(err, "--cluster-secret-file")
	})
}

func TestSyncMendsAGroupThatMissedChanges(t *testing.T) {
	runMasters(t, "", func(m *masters) {
		var all []*adminclient.Client
		for _, name := range []string{"a", "b", "c"} {
			m.startMaster(name, func(c *server.Config) { c.Names.NameServers = nil })
			all = append(all, signedAs("root", m.admin(name)))
			all[len(all)-1].Broker = name
		}
		behind := func() (text string) {
			views, err := adminclient.CompareAccounts(m.Context(), all)
			m.Must(err)
			for _, v := range views {
				text += v.Name + ":" + strings.Join(v.Behind, "") + " "
			}
			return text
		}
		a, b := all[0], all[1]
		for _, c := range all[:2] { // The third is new, and has no accounts.
			m.change(c, "POST accounts", accountFile(rootAccount, servertest.Account("shop", auth.RoleMain), servertest.Account("bank", auth.RoleMain)))
		}
		m.change(b, "DELETE accounts/bank", nil)
		m.change(a, "PATCH accounts/shop", admin.AccountChange{Disabled: new(true)})
		// The one that has missed a change makes the next one last, and is still behind.
		for _, c := range all[:2] {
			time.Sleep(time.Second)
			m.change(c, "PATCH accounts/shop", admin.AccountChange{MessageRate: new(int64(5))})
		}
		equal(m, "before", behind(), "bank:a root:c shop:bc ")

		_, err := adminclient.SyncAccounts(m.Context(), all)
		m.Must(err)
		equal(m, "after", behind(), "root: shop: ")
		for _, name := range []string{"a", "b", "c"} {
			err = m.self(signedAs("shop", m.admin(name)))
			m.fails(err, "disabled")
			err = m.self(signedAs("bank", m.admin(name)))
			m.fails(err, "unknown")
		}
	})
}
