package importer_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/importer"
)

var (
	plainNames = []string{"orders", "orders-eu", "shop%orders", "billing"}
	oddNames   = []string{"orders*", "*", "%odd", "%RETRY%orders", "%DLQ%billing", "%DLQ%orders", "RMQ_SYS_TRACE_TOPIC", "rmq_sys_TRACE_DATA_a", "rmq_sys_TRACE_DATA_b"}
	accessKeys = []string{"key-one", "key-two", "white-list", "has/slash"}
	patterns   = []string{"*", "10.0.0.1", "10.0.0.1,10.0.1.9", "10.0.0.{1,9}", "10.0.*.*", "10.0.1.2-9", "10.0.1-2.*", "10.*.0.1", "10.0.0.0/8", "fd00::1:*", "fd00::1-9"}
	addresses  = []string{"10.0.0.1", "10.0.0.9", "10.0.1.1", "10.0.1.9", "10.0.3.1", "10.1.0.1", "11.0.0.1", "fd00::1:2", "fd00::2"}
)

func drawModel(t *rapid.T, names, patterns []string) *model {
	permission := rapid.SampledFrom([]string{"", "DENY", "PUB", "SUB", "PUB|SUB", "SUB|PUB", " SUB", "pub", "ANY", "PUB | SUB"})
	entries := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom(names).Draw(t, "name") + "=" + permission.Filter(func(p string) bool { return p != "" }).Draw(t, "permission")
	}), 0, 4)
	m := &model{createsTopics: rapid.Bool().Draw(t, "createsTopics"), createsGroups: rapid.Bool().Draw(t, "createsGroups")}
	m.whiteList = slices.DeleteFunc(rapid.SliceOfN(rapid.SampledFrom(patterns), 0, 2).Draw(t, "whiteList"), func(p string) bool { return p == "" })
	for _, key := range accessKeys {
		m.accounts = append(m.accounts, modelAccount{
			key, rapid.SampledFrom(append([]string{""}, patterns...)).Draw(t, "from"), permission.Draw(t, "topicDefault"), permission.Draw(t, "groupDefault"),
			rapid.Bool().Draw(t, "admin"), entries.Draw(t, "topics"), entries.Draw(t, "groups"),
		})
	}
	return m
}

// imported returns the accounts that the model's files become.
func (m *model) imported(t *rapid.T) *auth.Directory {
	var accounts []map[string]any
	for _, a := range m.accounts {
		accounts = append(accounts, map[string]any{
			"accessKey": a.key, "secretKey": "secret of " + a.key, "whiteRemoteAddress": a.whiteList, "admin": a.admin,
			"defaultTopicPerm": a.topicDefault, "defaultGroupPerm": a.groupDefault, "topicPerms": a.topics, "groupPerms": a.groups,
		})
	}
	acl, err := json.Marshal(map[string]any{"globalWhiteRemoteAddresses": m.whiteList, "accounts": accounts})
	if err != nil {
		t.Fatal(err)
	}
	conf := fmt.Sprintf("autoCreateTopicEnable=%v\nautoCreateSubscriptionGroup=%v", m.createsTopics, m.createsGroups)
	result, err := importer.Convert(importer.File{Text: []byte(conf)}, importer.File{Text: acl})
	if err != nil {
		t.Fatal(err)
	}
	return auth.NewDirectory(result.Accounts...)
}

func allowedBy(d *auth.Directory, r request) bool {
	caller := auth.Unsigned(r.from)
	if r.key != "" {
		var err error
		if caller, err = d.Authenticate(r.key, r.from, func(secret string) bool { return r.knowsSecret && secret == "secret of "+r.key }); err != nil {
			return false
		}
	}
	return d.Check(caller, r.need) == nil
}

func eachRequest(t *rapid.T, names []string, visit func(request)) {
	from := netip.MustParseAddr(rapid.SampledFrom(addresses).Draw(t, "address"))
	var needs []auth.Need
	for _, name := range append(slices.Clone(names), "unlisted") {
		for _, action := range []auth.Action{auth.Publish, auth.Subscribe, auth.Create, auth.FirstUse, auth.Administer} {
			if needs = append(needs, auth.OnTopic(action, name)); action != auth.Publish {
				needs = append(needs, auth.OnGroup(action, name))
			}
		}
	}
	for _, key := range append([]string{"", "unknown"}, accessKeys...) {
		for _, need := range needs {
			visit(request{key, true, from, need})
			visit(request{key, false, from, need})
		}
	}
}

func TestImportNeverWidensAccess(t *testing.T) {
	names := slices.Concat(plainNames, oddNames)
	rapid.Check(t, func(t *rapid.T) {
		m := drawModel(t, names, patterns)
		accounts := m.imported(t)
		// No topic or group has a star in its name.
		eachRequest(t, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.Contains(name, "*") }), func(r request) {
			if allowedBy(accounts, r) && !m.allows(r) && !m.allows(byWayOfRetries(r)) {
				t.Fatalf("RocketMQ refuses %q from %v to %v, and Apogee allows it: %v", r.key, r.from, r.need, accounts.All())
			}
		})
	})
}

// byWayOfRetries is how a member makes and fills its dead-letter topic in RocketMQ: it sends
// a message with no retries left to its retry topic.
func byWayOfRetries(r request) request {
	group, isDead := strings.CutPrefix(r.need.Name, "%DLQ%")
	if isDead && r.need.Kind == auth.Topics && r.need.Action&(auth.Publish|auth.FirstUse) != 0 {
		r.need.Name = "%RETRY%" + group
	}
	return r
}

func TestRightToDeadLettersIsKeptForTheirGroupsMembers(t *testing.T) {
	result, err := convert("", account("secretKey: "+secret, "groupPerms: [a=SUB, b=SUB]", "topicPerms: ['%DLQ%a=SUB', '%DLQ%c=SUB']"))
	if err != nil {
		t.Fatal(err)
	}
	accounts := auth.NewDirectory(result.Accounts...)
	caller, err := accounts.Authenticate("shop-key", netip.Addr{}, auth.Password(secret))
	if err != nil {
		t.Fatal(err)
	}
	for topic, want := range map[string]bool{"%DLQ%a": true, "%DLQ%b": false, "%RETRY%b": true, "%DLQ%c": false} {
		if err := accounts.Check(caller, auth.OnTopic(auth.Subscribe, topic)); (err == nil) != want {
			t.Errorf("reading %s: %v", topic, err)
		}
	}
	if got := fmt.Sprint(result.Omissions); !strings.Contains(got, "%DLQ%c") || strings.Contains(got, "%DLQ%a") {
		t.Errorf("it lists %s", got)
	}
}

func TestImportKeepsTheRightsOfSignedClients(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawModel(t, plainNames, []string{""})
		accounts := m.imported(t)
		eachRequest(t, plainNames, func(r request) {
			if m.allows(r) && !allowedBy(accounts, r) {
				t.Fatalf("RocketMQ allows %q to %v, and Apogee refuses it: %v", r.key, r.need, accounts.All())
			}
		})
	})
}

// whiteListOf returns the ranges that a pattern becomes.
func whiteListOf(t testing.TB, pattern string) []netip.Prefix {
	acl, _ := json.Marshal(map[string][]string{"globalWhiteRemoteAddresses": {pattern}})
	result, err := importer.Convert(importer.File{}, importer.File{Text: acl})
	if err != nil {
		return nil
	}
	if len(result.Accounts) == 0 {
		if len(result.Omissions) != 1 {
			t.Fatalf("%q was dropped with the reasons %v", pattern, result.Omissions)
		}
		return nil
	}
	return result.Accounts[0].Unsigned
}

func TestAddressPatternsBecomeRanges(t *testing.T) {
	for pattern, want := range map[string]string{
		"10.0.0.1": "10.0.0.1/32", "10.0.0.1,::1": "10.0.0.1/32 ::1/128", "10.0.0.{1,7}": "10.0.0.1/32 10.0.0.7/32",
		"10.*.*.*": "10.0.0.0/8", "10.0.0.0-255": "10.0.0.0/24", "10.0.3-8.*": "10.0.3.0/24 10.0.4.0/22 10.0.8.0/24",
		"fd00::1:*": "fd00::1:0/112", "fd00::1:{a,B}": "fd00::1:a/128 fd00::1:b/128", "fd00::1:100-1ff:*": "fd00::1:100:0/104",

		"": "", "*": "", "*.*.*.*": "", "10.*": "", "10.*.0.1": "", "*.0.0.1": "", "10.0.0.0/8": "", "10.0.0.9-1": "", "10.0.0.1-256": "",
		"010.0.0.*": "", "10.0.{1,2}.1": "", "fd00::1-9": "", "::ffff:10.0.0.1": "", "fe80::1%eth0": "", "localhost": "",
	} {
		if got := strings.Trim(fmt.Sprint(whiteListOf(t, pattern)), "[]"); got != want {
			t.Errorf("%q became %q, want %q", pattern, got, want)
		}
	}
}

func FuzzAddressPattern(f *testing.F) {
	for _, pattern := range append([]string{"1:2:3:4:5:6:7-9:*", "::1:{1,2}"}, patterns...) {
		f.Add(pattern)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		for _, r := range whiteListOf(t, pattern) {
			last := r.Addr().AsSlice()
			for bit := r.Bits(); bit < r.Addr().BitLen(); bit++ {
				last[bit/8] |= 0x80 >> (bit % 8)
			}
			if end, _ := netip.AddrFromSlice(last); !matches(pattern, r.Addr()) || !matches(pattern, end) {
				t.Fatalf("%q became %v, which is more than RocketMQ lets in", pattern, r)
			}
		}
	})
}
