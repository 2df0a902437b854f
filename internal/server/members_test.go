package server_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/door"
	peerframe "github.com/apogeemq/apogee/internal/frame"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

func (m *masters) tryAccounts(name string, accounts ...auth.Account) error {
	_, err := adminclient.Call[json.RawMessage](m.Context(), m.admin(name), http.MethodPost, "accounts", auth.File{Version: auth.FileVersion, Accounts: accounts})
	time.Sleep(time.Second)
	return err
}

func (m *masters) giveAccounts(name string, accounts ...auth.Account) {
	m.Helper()
	m.Must(m.tryAccounts(name, accounts...))
}

func loneOperator() auth.Account {
	return auth.Account{Name: asOperator, Role: auth.RoleOperator, Keys: []auth.Key{keyOfTenant(asOperator)}}
}

// askForCopy returns all that a peer port gives someone who has no proof.
func (r *rig) askForCopy(peer netip.AddrPort) string {
	socket := r.Socket(peer)
	_ = peerframe.WriteJSON(socket, fields{"version": 1, "service": "copy", "to": "0", "from": fields{"id": "7", "name": "broker-a"}})
	_ = peerframe.WriteJSON(socket, fields{})
	_ = socket.SetReadDeadline(time.Now().Add(time.Minute))
	said, _ := io.ReadAll(socket)
	return string(said)
}

func TestPeerPortIsShutWhereClientsNeedCredentials(t *testing.T) {
	run(t, func(r *rig) {
		// Without accounts, on loopback, it tells of the group as it would tell a member.
		mustSay(r, r.askForCopy(r.Server.Addresses().Peer), "roster")
		for cause, change := range map[string]func(*server.Config){
			"give them all the same secret":       func(c *server.Config) { c.Security.Secret, c.Insecure = "", true },
			"only those who have the cluster's s": withSecret,
		} {
			r.restartWith(func(c *server.Config) {
				withTenants(r.T, c)
				change(c)
			})
			said := r.askForCopy(r.Server.Addresses().Peer)
			mustSay(r, said, cause)
			equal(r, "tells of the group", strings.Contains(said, "roster") || strings.Contains(said, "broker-a"), false)
		}
	})
}

func TestGroupBeyondLoopbackNeedsASecretToStart(t *testing.T) {
	runMasters(t, "", func(m *masters) {
		c := m.newConfig("a")
		c.IP, c.Peers, c.Names.NameServers = netip.MustParseAddr("192.0.2.1"), []string{"192.0.2.1:10912"}, nil
		_, err := server.Start(m.Context(), c)
		m.fails(err, "--cluster-secret-file")
	})
}

func TestFirstAccountIsRefusedWhereItWouldSplitTheGroup(t *testing.T) {
	runCluster(t, func(m *masters) {
		m.fails(m.tryAccounts("b", loneOperator()), "--cluster-secret-file")
		m.master("c").do(send("a"))
	}, func(c *server.Config) { c.Security.Secret = "" })
}

func TestSecretIsAWayIntoTheAdminAPIOfAnyMember(t *testing.T) {
	runCluster(t, func(m *masters) {
		m.giveAccounts("a", loneOperator())
		keeper, err := door.NewKeeper(door.Config{Security: door.Security{Secret: clusterSecret}, Dial: m.Dial})
		m.Must(err)
		member := m.admin("b")
		member.Dial = keeper.DialMember
		for _, path := range []string{"topics", "cluster", "backup"} {
			_, err := m.admin("b").Open(m.Context(), http.MethodGet, path, nil)
			m.fails(err, "access key")
			answer, err := member.Open(m.Context(), http.MethodGet, path, nil)
			m.Must(err)
			_, err = io.Copy(io.Discard, answer)
			m.Must(err)
			answer.Close()
		}
	})
}

func TestGroupWorksWithEnforcedTLS(t *testing.T) {
	runCluster(t, func(m *masters) {
		keeper, err := door.NewKeeper(door.Config{Security: door.Security{Secret: clusterSecret}, Dial: m.Dial})
		m.Must(err)
		socket, err := keeper.DialFor(m.Context(), m.running["b"].Addresses().Broker.String(), netip.MustParseAddrPort("192.0.2.7:1"))
		m.Must(err)
		defer socket.Close()
		c := m.over(socket)
		c.do(send("a"))
		equal(m, "pulled", c.do(pull(0)).bodies(), "a")
	}, func(c *server.Config) { c.Security.Mode = door.Enforcing })
}

// replaceNameServer gives the first name server other settings.
func (m *masters) replaceNameServer(c server.NameServerConfig) (connect func(from string) *conn) {
	m.names[0].Close()
	c.Listen, c.Log = m.Network.Listen, slog.New(slog.DiscardHandler)
	var err error
	m.names[0], err = server.StartNameServer(c)
	m.Must(err)
	return func(from string) *conn {
		socket, err := m.Network.Host(netip.MustParseAddr(from)).Dial(m.Context(), "tcp", c.Address.String())
		m.Must(err)
		m.Cleanup(func() { socket.Close() })
		return m.over(socket)
	}
}

func apacheRegistration() request {
	return request{code: wire.RegisterBroker, fields: fields{"brokerName": "old", "clusterName": "DefaultCluster", "brokerId": 0, "brokerAddr": "192.0.2.5:10911"}, body: fields{}}
}

func TestSeparateNameServerHasItsBrokersCheckClients(t *testing.T) {
	runMasters(t, "", func(m *masters) {
		const stranger, apache, legacy = "192.0.2.7", "192.0.2.5", "192.0.2.6"
		only := func(ip string) door.Ranges { return door.Ranges{netip.MustParsePrefix(ip + "/32")} }
		config := server.NameServerConfig{
			Address: netip.MustParseAddrPort("192.0.2.1:9876"), Security: door.Security{Secret: clusterSecret}, ApacheBrokers: only(apache), Clients: only(legacy),
		}
		from := m.replaceNameServer(config)
		route := func() request { return about(wire.GetRoute).inShop() }
		from(stranger).refuses(wire.SystemError, "cannot check credentials", route().by(asShop))

		m.startMaster("a", withSecret, func(c *server.Config) {
			host := m.Network.Host(netip.MustParseAddr("192.0.2.2"))
			c.IP, c.Listen, c.Dial, c.Names.NameServers = netip.MustParseAddr("192.0.2.2"), host.Listen, host.Dial, []string{config.Address.String()}
			withTenants(m.T, c)
		})
		m.master("a").do(send("a").inShop().by(asShop))
		check := func() {
			time.Sleep(6 * time.Second)
			equal(m, "master", readRoute(from(stranger).do(route().by(asShop))).master("a"), "192.0.2.2:10911")
			from(stranger).refuses(wire.NoPermission, "access key", route())
			from(stranger).refuses(wire.NoPermission, "secret is wrong", route().signedWith(auth.Key{ID: asShop, Secret: "guessed"}))
			from(stranger).expect(wire.NoPermission, route().by(asRival))
			for account, sees := range map[string]bool{asShop: true, asRival: false} {
				equal(m, account+" is shown the topic", strings.Contains(string(from(stranger).do(about(wire.GetAllTopics).by(account)).body), shopTopic), sees)
			}
			from(legacy).do(route())
		}
		check()
		time.Sleep(3 * time.Minute)
		check()
		from = m.replaceNameServer(config)
		check()

		for _, other := range []string{stranger, legacy} {
			from(other).refuses(wire.NoPermission, "--apache-brokers", apacheRegistration().by(asOperator))
		}
		from(apache).expect(wire.NoPermission, about(wire.OfferVouching))
		from(apache).do(apacheRegistration())

		m.master("a").do(changeShop("userStatus", "disable"))
		from(stranger).refuses(wire.NoPermission, "disabled", route().by(asShop))
	})
}

func TestBrokerWithASecretRegistersOnlyWhereItIsKnownOrToldTo(t *testing.T) {
	runMasters(t, "", func(m *masters) {
		m.startMaster("a", withSecret, func(c *server.Config) { c.Names.Apache = c.Names.NameServers[1:] })
		equal(m, "at one without the secret", m.routeAt(nameServers[0], topic).master("a"), "")
		equal(m, "at one that is said to be Apache's", m.routeAt(nameServers[1], topic).master("a"), net.JoinHostPort("127.0.0.1", "10911"))
	})
}
