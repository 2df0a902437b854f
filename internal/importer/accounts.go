package importer

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
)

// whiteListName is the account of the clients that RocketMQ let in by their address.
const whiteListName = "white-list"

// aclImport gathers the accounts of all ACL files.
type aclImport struct {
	*Result
	policy
	file      string
	keys      map[string]bool
	whiteList auth.Account
}

func (r *Result) importAccounts(files []File, p policy) error {
	everything := auth.Rule{Actions: auth.Publish | auth.Subscribe | auth.Create, Kinds: auth.Topics | auth.Groups, Pattern: "*"}
	i := &aclImport{Result: r, policy: p, keys: map[string]bool{}, whiteList: auth.Account{Name: whiteListName, Role: auth.RoleMain, Rules: []auth.Rule{everything}}}
	for _, f := range files {
		if err := i.read(f); err != nil {
			return inFile(f.Name, err)
		}
	}
	if len(i.whiteList.Unsigned) > 0 {
		r.Accounts = append(r.Accounts, i.whiteList)
	}
	return nil
}

func (i *aclImport) read(f File) error {
	file, err := parseACL(f.Text)
	if err != nil {
		return err
	}
	i.file = f.Name
	for _, pattern := range file.WhiteList {
		if err := i.admitUnsigned(pattern.text); err != nil {
			i.leave(i.file, fmt.Sprintf("globalWhiteRemoteAddresses, line %d", pattern.line), err.Error())
		}
	}
	for _, a := range file.Accounts {
		if err := i.add(&a); err != nil {
			return err
		}
	}
	return nil
}

func (i *aclImport) admitUnsigned(pattern string) error {
	ranges, err := parseAddresses(pattern)
	if err != nil {
		return err
	}
	wider := i.whiteList.Clone()
	wider.Unsigned = append(wider.Unsigned, ranges...)
	slices.SortFunc(wider.Unsigned, netip.Prefix.Compare)
	wider.Unsigned = slices.Compact(wider.Unsigned)
	if err = wider.Validate(); err == nil {
		i.whiteList = wider
	}
	return err
}

func (i *aclImport) add(a *aclAccount) error {
	id, err := a.AccessKey.key("accessKey", a.SecretKey.line)
	if err != nil {
		return err
	}
	secret, err := a.SecretKey.key("secretKey", a.AccessKey.line)
	if err != nil {
		return err
	}
	isAdmin, err := a.Admin.truth()
	if err != nil {
		return err
	}
	if i.keys[id] {
		return fault{a.AccessKey.line, "an earlier account has this accessKey, and RocketMQ may obey either; remove one"}
	}
	i.keys[id] = true

	account := auth.Account{Name: id, Role: auth.RoleMain}
	if id == whiteListName || strings.HasPrefix(id, "account-") || account.Validate() != nil {
		account.Name = fmt.Sprintf("account-%d", len(i.keys))
	}
	account.Keys = []auth.Key{{ID: id, Secret: auth.Secret(secret)}}
	if isAdmin && len(a.Topics)+len(a.Groups) == 0 {
		account.Role = auth.RoleOperator
	} else if account.Rules, err = i.rules(a, account.Name, isAdmin); err != nil {
		return err
	}
	// Without one of its rules it could do more than before, so it goes whole or not at all.
	if err := account.Validate(); err != nil {
		i.leave(i.file, "account "+account.Name, err.Error())
		return nil
	}
	if strings.TrimSpace(a.WhiteList.text) != "" {
		i.leave(i.file, account.Name+": whiteRemoteAddress", "from there RocketMQ checked neither the secret nor the rights; Apogee checks both everywhere")
	}
	i.Accounts = append(i.Accounts, account)
	return nil
}
