package auth_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/auth"
)

var (
	inside, outside = netip.MustParseAddr("10.1.2.3"), netip.MustParseAddr("192.0.2.1")
	actions         = []auth.Action{auth.Publish, auth.Subscribe, auth.Create, auth.Administer, auth.Monitor}

	anyName    = rapid.SampledFrom([]string{"a", "ab", "shop", "shop%", "shop%a", "shop%ab", "shopping%a", "bank%a", "bank%ab", "free%a", "RMQ_SYS_TRACE_TOPIC"})
	anyAddress = rapid.SampledFrom([]netip.Addr{inside, outside, netip.MustParseAddr("::ffff:10.1.2.3"), {}})
	anyRule    = rapid.Custom(func(t *rapid.T) auth.Rule {
		r := auth.Rule{
			Deny:    rapid.IntRange(0, 3).Draw(t, "deny") == 0,
			Actions: auth.Action(rapid.IntRange(1, int(auth.All)).Draw(t, "actions")),
			Kinds:   auth.Kind(rapid.IntRange(1, 3).Draw(t, "kinds")),
			Pattern: anyName.Draw(t, "name"),
			From:    rapid.SampledFrom([][]netip.Prefix{nil, nil, {netip.MustParsePrefix("10.0.0.0/8")}}).Draw(t, "from"),
		}
		if rapid.Bool().Draw(t, "prefix") {
			r.Pattern = r.Pattern[:rapid.IntRange(0, len(r.Pattern)).Draw(t, "length")] + "*"
		}
		return r
	})
	anyRules = rapid.SliceOfN(anyRule, 0, 6)
	anyNeed  = rapid.Custom(func(t *rapid.T) auth.Need {
		on := rapid.SampledFrom([]func(auth.Action, string) auth.Need{auth.OnTopic, auth.OnGroup}).Draw(t, "kind")
		return on(rapid.SampledFrom(actions).Draw(t, "action"), anyName.Draw(t, "name"))
	})
)

func account(name string, role auth.Role, namespace string, rules ...auth.Rule) auth.Account {
	key := auth.Key{ID: strings.ReplaceAll(name, ":", "."), Secret: auth.Secret("secret of " + name)}
	return auth.Account{Name: name, Role: role, Namespace: namespace, Rules: rules, Keys: []auth.Key{key}}
}

func signIn(t rapid.TB, d *auth.Directory, a auth.Account, from netip.Addr) *auth.Caller {
	t.Helper()
	c, err := d.Authenticate(a.Keys[0].ID, from, auth.Password(string(a.Keys[0].Secret)))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

var bank = account("bank", auth.RoleMain, "bank")

// may judges the last of the accounts, beside one that owns the namespace bank.
func may(t rapid.TB, from netip.Addr, need auth.Need, accounts ...auth.Account) bool {
	d := auth.NewDirectory(append([]auth.Account{bank}, accounts...)...)
	return d.Check(signIn(t, d, accounts[len(accounts)-1], from), need) == nil
}

func TestMainAccountIsJudgedAsTheManualSays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules, from := anyRules.Draw(t, "rules"), anyAddress.Draw(t, "from")
		for _, need := range rapid.SliceOfN(anyNeed, 20, 20).Draw(t, "needs") {
			shared := need.Kind == auth.Topics && need.Name == "RMQ_SYS_TRACE_TOPIC"
			allowed, denied := strings.HasPrefix(need.Name, "shop%") || shared && need.Action == auth.Publish, false
			for _, r := range rules {
				prefix, isPrefix := strings.CutSuffix(r.Pattern, "*")
				if r.Actions&need.Action == 0 || r.Kinds&need.Kind == 0 || prefix != need.Name && (!isPrefix || !strings.HasPrefix(need.Name, prefix)) {
					continue
				}
				near := r.From == nil || from.Unmap() == inside
				spelt := (!strings.HasPrefix(need.Name, "bank%") || strings.HasPrefix(prefix, "bank%")) && (!shared || prefix == need.Name)
				denied = denied || r.Deny && (near || !from.IsValid())
				allowed = allowed || !r.Deny && near && spelt
			}
			if got := may(t, from, need, account("shop", auth.RoleMain, "shop", rules...)); got != (allowed && !denied) {
				t.Fatalf("may %v: %v", need, got)
			}
		}
	})
}

func TestSubAccountNeverExceedsItsParentWhateverThatBecomes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from, sub := anyAddress.Draw(t, "from"), account("shop:app", auth.RoleSub, "", anyRules.Draw(t, "own")...)
		var registry auth.Registry
		registry.Put(bank)
		registry.Put(sub)
		registry.Put(account("shop", auth.RoleMain, "shop"))
		caller := signIn(t, registry.Current(), sub, from)
		for range 3 {
			parent := account("shop", auth.RoleMain, rapid.SampledFrom([]string{"shop", "free", ""}).Draw(t, "namespace"), anyRules.Draw(t, "parent's")...)
			registry.Put(parent)
			for _, need := range rapid.SliceOfN(anyNeed, 10, 10).Draw(t, "needs") {
				if registry.Current().Check(caller, need) == nil && !may(t, from, need, parent) {
					t.Fatalf("only the sub-account may %v", need)
				}
			}
		}
	})
}

func TestSubAccountWithEveryRuleEqualsItsParent(t *testing.T) {
	everything := auth.Rule{Actions: auth.All, Kinds: auth.Topics | auth.Groups, Pattern: "*"}
	traces := auth.Rule{Actions: auth.All, Kinds: auth.Topics, Pattern: "RMQ_SYS_TRACE_TOPIC"}
	rapid.Check(t, func(t *rapid.T) {
		parent, need, from := account("shop", auth.RoleMain, "shop", anyRules.Draw(t, "rules")...), anyNeed.Draw(t, "need"), anyAddress.Draw(t, "from")
		if may(t, from, need, parent) != may(t, from, need, parent, account("shop:app", auth.RoleSub, "", everything, traces)) {
			t.Fatalf("they differ on %v", need)
		}
	})
}

func TestDenialWinsForEveryRoleAndOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		need, rules := anyNeed.Draw(t, "need"), anyRules.Draw(t, "rules")
		denial := auth.Rule{Deny: true, Actions: need.Action, Kinds: need.Kind, Pattern: need.Name[:rapid.IntRange(0, len(need.Name)).Draw(t, "length")] + "*"}
		rules = slices.Insert(rules, rapid.IntRange(0, len(rules)).Draw(t, "place"), denial)
		role := rapid.SampledFrom([]auth.Role{auth.RoleOperator, auth.RoleMonitor, auth.RoleMain}).Draw(t, "role")
		if may(t, anyAddress.Draw(t, "from"), need, account("shop", role, "shop", rules...)) {
			t.Fatalf("it may %v", need)
		}
	})
}

func TestDerivedNamesFollowTheirGroup(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, group := account("shop", auth.RoleMain, "shop", anyRules.Draw(t, "rules")...), anyName.Draw(t, "group")
		want := may(t, inside, auth.OnGroup(auth.Subscribe, group), a)
		for _, need := range []auth.Need{
			auth.Sending("%RETRY%"+group, 1, 1), auth.OnTopic(auth.Subscribe, "%RETRY%"+group),
			auth.Sending("%DLQ%"+group, 1, 1), auth.OnTopic(auth.Subscribe, "%DLQ%"+group), auth.OnGroup(auth.Subscribe, "%HANDOVER%"+group),
			auth.OnTopic(auth.Subscribe, "%RETRY%%HANDOVER%"+group),
		} {
			if may(t, inside, need, a) != want {
				t.Fatalf("the group says %v, and not so %v", want, need)
			}
		}
	})
}

func TestRolesAndTheCluster(t *testing.T) {
	all, _ := auth.ParseRule("allow all topic,group *")
	needs := []auth.Need{auth.AnyAccount, auth.MonitorCluster, auth.OperateCluster, auth.OnTopic(auth.See, "bank%a"), auth.OnTopic(auth.Subscribe, "bank%a"), {}}
	for want, a := range map[string]auth.Account{
		"yyyyyn": account("a", auth.RoleOperator, ""), "yynynn": account("a", auth.RoleMonitor, ""), "ynnnnn": account("a", auth.RoleMain, "a", all),
	} {
		for i, need := range needs {
			if got := may(t, inside, need, a); got != (want[i] == 'y') {
				t.Errorf("%s may %v: %v", a.Role, need, got)
			}
		}
	}
}

func TestRulesReadBackAsTheyAreWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rule := anyRule.Draw(t, "rule")
		if read, err := auth.ParseRule(rule.String()); err != nil || !reflect.DeepEqual(read, rule) {
			t.Fatalf("%v became %v: %v", rule, read, err)
		}
	})
}

func TestBadRulesNameTheirFault(t *testing.T) {
	for text, cause := range map[string]string{
		"allow publish orders": "the form is", "permit publish topic a": "the form is", "allow pub topic a": "no action", "allow all queue a": "the kind",
		"allow all topic a*b": "may end in a star", "deny all topic %DLQ%a": "follow their group", "allow all topic a from here": "neither an address",
		"deny all topic a from ::ffff:10.0.0.0/104": "must be written like",
	} {
		if _, err := auth.ParseRule(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestCallerStopsCountingWithItsKeyOrAccount(t *testing.T) {
	for name, change := range map[string]func(parent, sub *auth.Account){
		"disabled key":    func(_, sub *auth.Account) { sub.Keys[0].Disabled = true },
		"expired key":     func(_, sub *auth.Account) { sub.Keys[0].Expires = time.Now() },
		"another secret":  func(_, sub *auth.Account) { sub.Keys[0].Secret = "another" },
		"disabled":        func(_, sub *auth.Account) { sub.Disabled = true },
		"deleted":         func(_, sub *auth.Account) { *sub = sub.Tombstone() },
		"disabled parent": func(parent, _ *auth.Account) { parent.Disabled = true },
		"deleted parent":  func(parent, _ *auth.Account) { *parent = parent.Tombstone() },
	} {
		// Nor does it then pass for an unsigned one.
		parent, sub, legacy := account("shop", auth.RoleMain, "shop"), account("shop:app", auth.RoleSub, ""), account("legacy", auth.RoleMain, "")
		legacy.Unsigned = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")}
		caller := signIn(t, auth.NewDirectory(parent, sub), sub, inside)
		change(&parent, &sub)
		if err := auth.NewDirectory(parent, sub, legacy).Check(caller); !errors.Is(err, auth.ErrUnauthenticated) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestNarrowestRangeTakesAnUnsignedCaller(t *testing.T) {
	wide, narrow := account("a", auth.RoleMain, ""), account("b", auth.RoleMain, "")
	wide.Unsigned, narrow.Unsigned = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}, []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}
	d := auth.NewDirectory(wide, narrow)
	for from, want := range map[string]string{"10.1.2.3": "b", "::ffff:10.2.0.1": "a", "192.0.2.1": ""} {
		if got := d.TenantOf(auth.Unsigned(netip.MustParseAddr(from))); got != want {
			t.Errorf("%s counts as %q", from, got)
		}
	}
}

func TestRateHoldsForAnAccountWithItsSubAccounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent, noisy, quiet := account("shop", auth.RoleMain, "shop"), account("shop:noisy", auth.RoleSub, ""), account("shop:quiet", auth.RoleSub, "")
		parent.Rate, noisy.Rate = auth.Rate{Messages: 100}, auth.Rate{Bytes: 3000}
		d, sent := auth.NewDirectory(parent, noisy, quiet, bank), map[string]int{}
		for range 10_000 {
			time.Sleep(time.Millisecond)
			for _, a := range []auth.Account{noisy, quiet, bank} {
				rights, _ := d.Admit(signIn(t, d, a, inside))
				if err := rights.Charge(1, 100); err == nil {
					sent[a.Name]++
				} else if !errors.Is(err, auth.ErrThrottled) {
					t.Fatal(err)
				}
			}
		}
		// Ten seconds, and the second by which each may get ahead.
		if own, both := sent[noisy.Name], sent[noisy.Name]+sent[quiet.Name]; own < 290 || own > 331 || both < 1000 || both > 1101 || sent[bank.Name] != 10_000 {
			t.Errorf("they sent %v", sent)
		}
	})
}

func TestSecretsAreNotPrinted(t *testing.T) {
	d := auth.NewDirectory(bank)
	public, _ := json.Marshal(bank.Public())
	_, swapped := d.Authenticate("secret of bank", inside, auth.Password("bank"))
	_, broken := auth.ParseFile([]byte(`{"accounts": [{"keys": [{"secret": secret of bank}]}]}`))
	text := fmt.Sprintf("%v %+v %#v %v %s %s %v %s", bank, &bank, bank, signIn(t, d, bank, inside), public,
		d.DescribeFailure("secret of bank", swapped), broken, auth.Differences(new(auth.Account), &bank))
	if strings.Contains(text, "secret of") {
		t.Error(text)
	}
}

func FuzzRule(f *testing.F) {
	f.Add("allow publish,create topic,group shop%orders* from 10.0.0.1/8,fe80::1%eth0")
	f.Fuzz(func(t *testing.T, text string) {
		if rule, err := auth.ParseRule(text); err == nil {
			if again, err := auth.ParseRule(rule.String()); err != nil || !reflect.DeepEqual(again, rule) {
				t.Fatalf("%v became %v: %v", rule, again, err)
			}
		}
	})
}

func FuzzToken(f *testing.F) {
	key := bank.Keys[0]
	f.Add(key.Token(time.Unix(2e9, 0)))
	f.Fuzz(func(t *testing.T, text string) {
		token := auth.ParseToken(text)
		if genuine := text == key.Token(token.Until); genuine != (token.AccessKey == key.ID && token.Verify(string(key.Secret))) {
			t.Fatalf("%q is genuine: %v", text, genuine)
		}
	})
}

func FuzzFile(f *testing.F) {
	f.Add([]byte(`{"version": 1, "accounts": [{"name": "a:b", "role": "sub", "keys": [{"id": "k", "secret": "123456"}], "rules": ["allow all topic *"], "unsigned": ["::/0"]}]}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		accounts, err := auth.ParseFile(content)
		if err != nil {
			return
		}
		d := auth.NewDirectory(accounts...)
		_, _ = d.Validate(), d.Check(auth.Unsigned(inside), auth.OnTopic(auth.See, "a%b"))
		if written, err := json.Marshal(auth.File{Version: auth.FileVersion, Accounts: accounts}); err == nil {
			if again, err := auth.ParseFile(written); err != nil || len(again) != len(accounts) {
				t.Fatalf("%s does not read back: %v", written, err)
			}
		}
	})
}
