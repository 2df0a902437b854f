package auth

import (
	"cmp"
	"fmt"
	"net/netip"
)

// Rights are those of an admitted caller, for one request.
type Rights struct {
	directory *Directory
	entry     *entry
	from      netip.Addr
}

// Admit returns a caller's rights, unless its key or account no longer counts.
func (d *Directory) Admit(c *Caller) (Rights, error) {
	e, err := d.admit(c)
	return Rights{d, e, c.Address()}, err
}

// Check is Admit, and then Refusal for the first need that is not met.
func (d *Directory) Check(c *Caller, needs ...Need) error {
	rights, err := d.Admit(c)
	if err != nil {
		return err
	}
	for _, need := range needs {
		if !rights.Meet(need) {
			return rights.Refusal(need)
		}
	}
	return nil
}

// Account returns the caller's account, which must not be changed. A trusted caller,
// and anyone in an open directory, is an operator without a name.
func (r Rights) Account() *Account { return &r.entry.Account }

// Meet reports whether a need is met.
func (r Rights) Meet(need Need) bool {
	need = need.Judged()
	return r.On(need.Resource)&need.Action != 0
}

// Refusal returns the error for a need that is not met. It is the same whether or not the resource exists.
func (r Rights) Refusal(need Need) error {
	return fmt.Errorf("%w: account %s may not %s", ErrDenied, cmp.Or(r.entry.Name, "anonymous"), need.Judged().String())
}

// On returns all rights on a resource, whose name must be a judged one.
func (r Rights) On(resource Resource) Action {
	switch resource.Kind {
	case Topics, Groups:
		if r.entry == operator {
			return All
		}
		return r.directory.rights(r.entry, resource, r.from)
	case cluster:
		return rightsOfRole(r.entry.Role)
	case anything:
		return All
	}
	return 0
}

func rightsOfRole(role Role) Action {
	switch role {
	case RoleOperator:
		return All
	case RoleMonitor:
		return Monitor
	}
	return 0
}

func (d *Directory) rights(e *entry, on Resource, from netip.Addr) Action {
	// A short prefix does not reach what belongs to another account, or to all.
	granted, spelt := rightsOfRole(e.Role), 0
	switch namespace := NamespaceOf(on.Name); {
	case namespace != "" && namespace == e.Namespace:
		granted = All
	case namespace != "" && e.Role != RoleSub && d.namespaces[namespace]:
		spelt = len(namespace) + 1
	case on.Kind == Topics && e.Role != RoleMonitor && IsShared(on.Name):
		granted, spelt = granted|Publish, len(on.Name)
	}
	allowed, denied := e.rules.match(on, from, spelt)
	rights := (granted | allowed) &^ denied
	if e.Role == RoleSub {
		rights &= d.rights(d.accounts[e.Parent()], on, from)
	}
	return rights
}
