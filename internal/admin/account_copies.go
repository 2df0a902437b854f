package admin

import (
	"fmt"
	"io"
	"net/http"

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
		changed, err := take(callerOf(r), accounts)
		if changed == 0 {
			return Done{"unchanged"}, err
		}
		return Done{fmt.Sprintf("changed %d", changed)}, err
	}
}
