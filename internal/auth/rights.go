package auth

import (
	"cmp"
	"fmt"
)

// Rights are those of an admitted caller, for one request.
type Rights struct {
	// ReplyTopic is shared too. Its name depends on the cluster's.
	ReplyTopic string

	directory *Directory
	standing  *standing
}

// Admit returns a caller's rights, unless its key or account no longer counts.
func (d *Directory) Admit(c *Caller) (Rights, error) {
	s, err := d.admit(c)
	return Rights{directory: d, standing: s}, err
}

// Check is Admit, and then the rights' Check.
func (d *Directory) Check(c *Caller, needs ...Need) error {
	rights, err := d.Admit(c)
	if err != nil {
		return err
	}
	return rights.Check(needs...)
}

// Check returns the Refusal of the first need that is not met.
func (r Rights) Check(needs ...Need) error {
	for _, need := range needs {
		if !r.Meet(need) {
			return r.Refusal(need)
		}
	}
	return nil
}

// Account returns the caller's account, which must not be changed. A trusted caller,
// and anyone in an open directory, is an operator without a name.
func (r Rights) Account() *Account { return &r.standing.holder.Account }

// Meet reports whether a need is met.
func (r Rights) Meet(need Need) bool {
	need = need.Judged()
	return r.On(need.Resource)&need.Action != 0
}

// Refusal returns the error for a need that is not met. It is the same whether or not the resource exists.
func (r Rights) Refusal(need Need) error {
	return fmt.Errorf("%w: account %s may not %s", ErrDenied, cmp.Or(r.Account().Name, "anonymous"), need.Judged().String())
}

// On returns all rights on a resource, whose name must be a judged one.
func (r Rights) On(resource Resource) Action {
	switch resource.Kind {
	case Topics, Groups:
		if r.standing == unbound {
			return All.withParts()
		}
		if resource.Name == r.ReplyTopic { // A verdict may have been made without it.
			return r.judge(resource)
		}
		return r.recall(resource)
	case cluster:
		return rightsOfRole(r.Account().Role)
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

func (r Rights) judge(on Resource) Action {
	rights := r.of(r.standing.holder, on)
	if parent := r.standing.parent; parent != nil {
		rights &= r.of(parent, on)
	}
	return rights
}

func (r Rights) of(e *entry, on Resource) Action {
	// A short prefix does not reach what belongs to another account, or to all.
	granted, spelt := rightsOfRole(e.Role), 0
	switch namespace := namespaceOf(on.Name); {
	case namespace != "" && namespace == e.Namespace:
		granted = All
	case namespace != "" && e.Role != RoleSub && r.directory.namespaces[namespace] != nil:
		spelt = len(namespace) + 1
	case on.Kind == Topics && e.Role != RoleMonitor && (IsShared(on.Name) || on.Name == r.ReplyTopic):
		granted, spelt = granted|Publish, len(on.Name)
	}
	allowed, denied := e.rules.match(on, r.standing.from, spelt)
	return (granted | allowed).withParts() &^ denied.withParts()
}
