package auth

import (
	"net/netip"
	"strings"
	"sync/atomic"
)

const (
	maxVerdicts = 8
	maxNameSize = 255
)

// standing is what one directory has found of a caller that it admits. The caller keeps
// it until the accounts change, so that a connection's requests need no search.
type standing struct {
	serial uint64 // The directory's. A pointer would let idle connections keep old ones alive.
	heldKey
	parent *entry
	from   netip.Addr
	// verdicts are never replaced, so a caller that uses more names does not allocate for each.
	verdicts [maxVerdicts]atomic.Pointer[verdict]
}

type verdict struct {
	Resource
	rights Action
}

// unbound stands for a trusted caller, and for everyone where there are no accounts.
var unbound = &standing{heldKey: heldKey{holder: newEntry(Account{Role: RoleOperator}, new(usage))}}

func (d *Directory) admit(c *Caller) (*standing, error) {
	if d.Open() || c != nil && c.trusted != "" {
		return unbound, nil
	}
	if c == nil {
		return d.examine(c)
	}
	if s := c.standing.Load(); s != nil && s.serial == d.serial && (s.Key == nil || !s.HasExpired()) {
		return s, nil
	}
	s, err := d.examine(c)
	c.standing.Store(s)
	return s, err
}

func (d *Directory) examine(c *Caller) (*standing, error) {
	key := d.find(c)
	e := key.holder
	switch {
	case len(d.accounts) == 0:
		return nil, errNoOne
	case e == nil && c.AccessKey() == "":
		return nil, errUnsigned
	case e == nil:
		return nil, errKeyGone
	case key.Key != nil && (key.Disabled || key.HasExpired()):
		return nil, errKeyOff
	}
	parent := d.accounts[e.Parent()]
	if e.Disabled || e.Role == RoleSub && (parent == nil || parent.Role != RoleMain || parent.Disabled || parent.Deleted) {
		return nil, errDisabled
	}
	return &standing{serial: d.serial, heldKey: key, parent: parent, from: c.Address()}, nil
}

// recall is judge, for a resource that the caller may have used before.
func (r Rights) recall(resource Resource) Action {
	for i := range r.standing.verdicts {
		slot := &r.standing.verdicts[i]
		if v := slot.Load(); v == nil {
			rights := r.judge(resource)
			if rights != 0 && len(resource.Name) <= maxNameSize {
				slot.Store(&verdict{Resource{resource.Kind, strings.Clone(resource.Name)}, rights})
			}
			return rights
		} else if v.Resource == resource {
			return v.rights
		}
	}
	return r.judge(resource)
}
