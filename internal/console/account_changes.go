package console

import (
	"cmp"
	"math"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
)

func newAccountForm(v *visit) error {
	return v.render("new account", say("New account"), &auth.Account{})
}

// accountSettings leaves alone what the form has no field for.
func (in *input) accountSettings() (wish admin.AccountChange) {
	has := in.r.Form.Has
	if has("namespace") {
		wish.Namespace = new(in.field("namespace"))
	}
	if has("rules") {
		wish.Rules = &[]auth.Rule{}
		for line := range strings.Lines(in.field("rules")) {
			if line = strings.TrimSpace(line); line != "" {
				rule, err := auth.ParseRule(line)
				if *wish.Rules = append(*wish.Rules, rule); err != nil {
					in.refuse(say("A rule cannot be read: %v", err))
				}
			}
		}
	}
	if has("unsigned") {
		wish.Unsigned = &[]netip.Prefix{}
		for _, text := range in.list("unsigned") {
			source, err := auth.ParseRange(text)
			if *wish.Unsigned = append(*wish.Unsigned, source); err != nil {
				in.refuse(say("%.60q is neither an address nor a range such as 10.0.0.0/8.", text))
			}
		}
	}
	if has("messages") {
		wish.MessageRate, wish.ByteRate = new(in.number("messages", 0, math.MaxInt64)), new(in.number("bytes", 0, math.MaxInt64))
	}
	return wish
}

func createAccount(v *visit) error {
	in, key, name := input{visit: v}, auth.NewKey(), v.field("name")
	if name == "" {
		return say("Give it a name.")
	}
	if v.Self.Role == auth.RoleMain && !strings.Contains(name, ":") {
		name = v.Self.Name + ":" + name
	}
	account, wish := auth.Account{Role: auth.Role(v.field("role")), Keys: []auth.Key{key}}, in.accountSettings()
	if err := cmp.Or(in.err, wish.ApplyTo(&account)); err != nil {
		return err
	}
	return v.giveKey(http.MethodPut, name, account, key)
}

func rotationForm(v *visit) error {
	account, err := v.account()
	if err != nil {
		return err
	}
	return v.render("rotate", say("New key for %s", account.Name), &account)
}

func rotateKey(v *visit) error {
	in, key := input{visit: v}, auth.NewKey()
	overlap := in.duration(cmp.Or(v.field("overlap"), "24h"))
	if err := cmp.Or(in.err, v.confirmed()); err != nil {
		return err
	}
	end := time.Now().Add(time.Duration(overlap)).UTC().Truncate(time.Second)
	return v.giveKey(http.MethodPatch, v.r.PathValue("account"), admin.AccountChange{AddKey: &key, OthersExpire: end}, key)
}

// giveKey shows a secret for the only time. It does so also after an error, if the key may count.
func (v *visit) giveKey(method, account string, body any, key auth.Key) error {
	answers, err := adminclient.ChangeAll(v.ctx, v.brokers, method, admin.Path("accounts", account), body)
	if !adminclient.MayHaveChanged(answers, err) {
		return err
	}
	v.refuse(err)
	// Nobody is locked out by making the first account, or by rotating their own key.
	if v.Self.Open || v.SignedIn && account == v.Self.Name {
		v.Self.Name, v.SignedIn = account, true
		v.startSession(key)
	}
	return v.render("key", say("The key of %s", account), struct{ Account, ID, Secret string }{account, key.ID, string(key.Secret)})
}

func (v *visit) patchAccount(wish admin.AccountChange, notice phrase) error {
	if err := v.change(v.brokers, http.MethodPatch, v.accountPath(), wish); err != nil {
		return err
	}
	return v.done("/"+v.accountPath(), notice)
}

func changeAccount(v *visit) error {
	in := input{visit: v}
	wish := in.accountSettings()
	if in.err != nil {
		return in.err
	}
	return v.patchAccount(wish, say("The settings are saved."))
}

// The rest act on one key if the form names it, and otherwise on the account.

func enableAccount(v *visit) error {
	wish := admin.AccountChange{EnableKey: v.field("key")}
	if wish.EnableKey == "" {
		wish.Disabled = new(false)
	}
	return v.patchAccount(wish, say("It is enabled."))
}

func confirmDisabling(v *visit) error {
	return v.confirm(say("Disable %s?", cmp.Or(v.field("key"), v.r.PathValue("account"))), confirmation{
		Effects: []phrase{say("Its clients are shut out at once, also those that are connected."), say("You can enable it again.")},
		Button:  say("Disable"), Cancel: "/" + v.accountPath(),
	})
}

func disableAccount(v *visit) error {
	if err := v.confirmed(); err != nil {
		return err
	}
	wish := admin.AccountChange{DisableKey: v.field("key")}
	if wish.DisableKey == "" {
		wish.Disabled = new(true)
	}
	return v.patchAccount(wish, say("It is disabled."))
}

func confirmAccountDeletion(v *visit) error {
	subject := cmp.Or(v.field("key"), v.r.PathValue("account"))
	return v.confirm(say("Delete %s?", subject), confirmation{
		Effects: []phrase{say("Its clients are shut out at once, also those that are connected."), say("Topics and groups stay."), say("This cannot be undone.")},
		Typed:   subject, Button: say("Delete"), Cancel: "/" + v.accountPath(),
	})
}

func deleteAccount(v *visit) error {
	key := v.field("key")
	if err := v.typed(cmp.Or(key, v.r.PathValue("account"))); err != nil {
		return err
	}
	if key != "" {
		return v.patchAccount(admin.AccountChange{DeleteKey: key}, say("The key is deleted."))
	}
	if err := v.change(v.brokers, http.MethodDelete, v.accountPath(), nil); err != nil {
		return err
	}
	return v.done("/accounts", say("The account is deleted."))
}

func syncAccounts(v *visit) error {
	if _, err := adminclient.SyncAccounts(v.ctx, v.brokers); err != nil {
		return err
	}
	return v.done("/accounts", say("All broker groups have the same accounts."))
}
