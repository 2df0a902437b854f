package adminclient

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/access"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
)

// AccountView is an account with the changes that any broker group has.
type AccountView struct {
	auth.Account
	// Behind names the groups that have another version, or none.
	Behind []string `json:"behind,omitempty"`
}

func (v AccountView) shown() AccountView {
	v.Account = v.Public()
	v.Stamps = nil
	return v
}

// CompareAccounts returns the caller's accounts on broker groups, with the deleted ones
// that some group still has. It returns what it has also with an error.
func CompareAccounts(ctx context.Context, brokers []*Client) ([]AccountView, error) {
	answers, err := Everywhere(brokers, func(c *Client) (accounts []auth.Account, err error) {
		for account, err := range c.Accounts(ctx, url.Values{"deleted": {"true"}, "limit": {fmt.Sprint(admin.MaxPage)}}) {
			if err != nil {
				return nil, err
			}
			accounts = append(accounts, account)
		}
		return accounts, nil
	})
	views := latestOf(answers)
	for i := range views {
		views[i] = views[i].shown()
	}
	return slices.DeleteFunc(views, func(v AccountView) bool { return v.Deleted && len(v.Behind) == 0 }), err
}

func latestOf(answers []Answer[[]auth.Account]) (views []AccountView) {
	versions := map[string][]*auth.Account{}
	for i, answer := range answers {
		for _, account := range answer.Value {
			if versions[account.Name] == nil {
				versions[account.Name] = slices.Repeat([]*auth.Account{{Deleted: true}}, len(answers))
			}
			versions[account.Name][i] = &account
		}
	}
	deleted := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		view := AccountView{Account: *slices.MaxFunc(versions[name], auth.CompareVersions)}
		for _, version := range versions[name] {
			if version.Name != "" {
				view.Account = auth.Merge(&view.Account, version)
			}
		}
		// A group that missed a main account's deletion may have given it a sub-account since.
		if deleted[name] = view.Deleted; deleted[view.Parent()] && !view.Deleted {
			gone := view.Tombstone()
			gone.Succeed(&view.Account, time.Now())
			view.Account = gone
		}
		for i, version := range versions[name] {
			if len(auth.Differences(version, &view.Account)) > 0 || version.Revision != view.Revision && !view.Deleted {
				view.Behind = append(view.Behind, answers[i].Broker)
			}
		}
		views = append(views, view)
	}
	return views
}

// SyncAccounts gives broker groups the changes of accounts that they have missed, and returns
// the accounts that differed, without their secrets.
func SyncAccounts(ctx context.Context, brokers []*Client) (mended []AccountView, err error) {
	answers, readErr := Everywhere(brokers, func(c *Client) ([]auth.Account, error) {
		file, err := Get[auth.File](ctx, c, "account-copies", nil)
		return file.Accounts, err
	})
	differing := slices.DeleteFunc(latestOf(answers), func(v AccountView) bool { return len(v.Behind) == 0 })
	mend := func(views []AccountView) error {
		file := auth.File{Version: auth.FileVersion}
		for _, view := range views {
			file.Accounts = append(file.Accounts, view.Account)
		}
		if _, err := ChangeAll(ctx, ClientsOf(answers), http.MethodPost, "account-copies", file); err != nil {
			return err
		}
		for _, view := range views {
			mended = append(mended, view.shown())
		}
		return nil
	}
	if len(differing) > 0 {
		err = mend(differing)
	}
	if errors.Is(err, broker.ErrInvalid) { // One owner's accounts that do not fit together must not hold up the others'.
		byOwner := map[string][]AccountView{}
		for _, view := range differing {
			byOwner[view.Owner()] = append(byOwner[view.Owner()], view)
		}
		err = nil
		for _, owner := range slices.Sorted(maps.Keys(byOwner)) {
			err = errors.Join(err, mend(byOwner[owner]))
		}
	}
	return mended, errors.Join(readErr, err)
}

// MayHaveChanged reports whether a change may count somewhere, given what ChangeAll has returned.
// If it brings a key, that must then be shown, since it cannot be had again.
func MayHaveChanged(answers []Answer[admin.Done], err error) bool {
	_, refused := errors.AsType[*admin.Refusal](err)
	return len(answers) > 0 || !refused || errors.Is(err, access.ErrInDoubt)
}
