package store

import "github.com/apogeemq/apogee/internal/auth"

// The tables of accounts and of their deeds.
const (
	Accounts  Table[auth.Account] = 'a' // By name.
	AuditRows Table[AuditRow]     = 'c' // By ring and slot. The row of a ring itself has only a number.
)

// AuditRow is an event with its number in its ring.
type AuditRow struct {
	Number uint64     `json:"number"`
	Event  auth.Event `json:"event,omitzero"`
}

// accountMirror follows the rows of accounts in memory, on every replica.
type accountMirror struct{ accounts auth.Registry }

// Accounts returns the applied accounts.
func (m *accountMirror) Accounts() *auth.Registry { return &m.accounts }

func (m *accountMirror) loadAccounts(s *Store) error {
	all, err := Accounts.All(s)
	for _, a := range all {
		m.accounts.Put(a)
	}
	return err
}

func (m *accountMirror) mirrorAccount(r *record) error {
	if r.kind == kindDelete {
		m.accounts.Remove(r.key.FirstText())
		return nil
	}
	a, err := Accounts.decode(r.value)
	if err == nil {
		m.accounts.Put(a)
	}
	return err
}
