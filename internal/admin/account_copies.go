package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
)

// maxAccountFileSize has room for as many accounts as a broker holds, with a few dozen rules each.
const maxAccountFileSize = 32 << 20

func (a *api) exportAccounts(*http.Request) (any, error) {
	err := a.broker.AwaitCurrent()
	return auth.File{Version: auth.FileVersion, Accounts: a.broker.LoggedAccounts().All()}, err
}

func takeAccounts(take func(*auth.Caller, []auth.Account) (int, error)) Handler {
	return func(r *http.Request) (any, error) {
		content, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxAccountFileSize))
		var accounts []auth.Account
		if err == nil {
			accounts, err = auth.ParseFile(content)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: cannot use the body: %w", broker.ErrInvalid, err)
		}
		changed, err := take(CallerOf(r), accounts)
		if changed == 0 {
			return Done{"unchanged"}, err
		}
		return Done{fmt.Sprintf("changed %d", changed)}, err
	}
}

// AccountView is the latest version of an account that any broker group has.
type AccountView struct {
	auth.Account
	// Behind names the groups that have another version, or none.
	Behind []string `json:"behind,omitempty"`
}

// CompareAccounts returns the caller's accounts on broker groups, with the deleted ones
// that some group still has. It returns what it has also with an error.
func CompareAccounts(ctx context.Context, brokers []*Client) ([]AccountView, error) {
	answers, err := Everywhere(brokers, func(c *Client) (accounts []auth.Account, err error) {
		for account, err := range c.Accounts(ctx, url.Values{"deleted": {"true"}, "limit": {fmt.Sprint(MaxPage)}}) {
			if err != nil {
				return nil, err
			}
			accounts = append(accounts, account)
		}
		return accounts, nil
	})
	return slices.DeleteFunc(latestOf(answers), func(v AccountView) bool { return v.Deleted && len(v.Behind) == 0 }), err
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
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		view := AccountView{Account: *slices.MaxFunc(versions[name], auth.CompareVersions)}
		for i, version := range versions[name] {
			if len(auth.Differences(version, &view.Account)) > 0 || version.Revision != view.Revision && !view.Deleted {
				view.Behind = append(view.Behind, answers[i].Broker)
			}
		}
		views = append(views, view)
	}
	return views
}

// SyncAccounts gives broker groups the latest version of each account, and returns
// the accounts that differed, without their secrets.
func SyncAccounts(ctx context.Context, brokers []*Client) (mended []AccountView, err error) {
	answers, readErr := Everywhere(brokers, func(c *Client) ([]auth.Account, error) {
		file, err := Get[auth.File](ctx, c, "account-copies", nil)
		return file.Accounts, err
	})
	latest := auth.File{Version: auth.FileVersion}
	for _, view := range latestOf(answers) {
		if len(view.Behind) > 0 {
			latest.Accounts, mended = append(latest.Accounts, view.Account), append(mended, AccountView{view.Public(), view.Behind})
		}
	}
	if len(mended) == 0 {
		return nil, readErr
	}
	if _, err = ChangeAll(ctx, ClientsOf(answers), http.MethodPost, "account-copies", latest); err != nil {
		mended = nil
	}
	return mended, errors.Join(readErr, err)
}
