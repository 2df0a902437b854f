package remoting

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/access"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// user is an account as RocketMQ spells it. Its name is also its access key.
type user struct {
	Name     string      `json:"username"`
	Password auth.Secret `json:"password,omitempty"` // It is never sent.
	Type     string      `json:"userType"`
	Status   string      `json:"userStatus"`
}

func spellUser(a *auth.Account) user {
	u := user{Name: a.Name, Type: "Normal", Status: "enable"}
	if a.Role == auth.RoleOperator {
		u.Type = "Super"
	}
	if a.Disabled {
		u.Status = "disable"
	}
	return u
}

// applyTo changes what u states.
func (u *user) applyTo(a *auth.Account) error {
	switch strings.ToLower(u.Type) {
	case "":
	case "super":
		a.Role, a.Rules = auth.RoleOperator, slices.DeleteFunc(a.Rules, func(r auth.Rule) bool { return !r.Deny })
	case "normal":
		if a.Role == auth.RoleOperator {
			a.Role = auth.RoleMain
		}
	default:
		return fmt.Errorf("%w: the user type %.20q must be Super or Normal", broker.ErrInvalid, u.Type)
	}
	switch status := strings.ToLower(u.Status); status {
	case "":
	case "enable", "disable":
		a.Disabled = status == "disable"
	default:
		return fmt.Errorf("%w: the user status %.20q must be enable or disable", broker.ErrInvalid, u.Status)
	}
	if u.Password == "" {
		return nil
	}
	key := a.Key(a.Name)
	if key == nil {
		return fmt.Errorf("%w: account %s has no access key of its own name, and so no password; change its keys with apogee account", broker.ErrInvalid, a.Name)
	}
	key.Secret = u.Password
	return nil
}

func (s *session) createUser(request *wire.Frame, u user) error {
	s.changeAccount(request, u.Name, func(a *auth.Account, exists bool) error {
		fresh := auth.Account{Name: u.Name, Role: auth.RoleMain, Keys: []auth.Key{{ID: u.Name}}}
		if err := u.applyTo(&fresh); err != nil {
			return err
		}
		if !exists {
			a.Role, a.Keys, a.Disabled = fresh.Role, fresh.Keys, fresh.Disabled
		} else if key := a.Key(u.Name); key == nil || key.Secret != u.Password || spellUser(a) != spellUser(&fresh) {
			return fmt.Errorf("%w: account %s exists; change it with updateUser", broker.ErrInvalid, a.Name)
		}
		return nil
	})
	return nil
}

func (s *session) updateUser(request *wire.Frame, u user) error {
	s.changeAccount(request, u.Name, ifExists(u.Name, u.applyTo))
	return nil
}

func (s *session) deleteUser(request *wire.Frame) error {
	caller, name := s.caller(), string(request.Field("username"))
	s.search(request.Header, func() result {
		if err := s.broker.DeleteAccount(caller, name); !errors.Is(err, access.ErrNoAccount) {
			return result{err: err}
		}
		return result{}
	})
	return nil
}

func (s *session) getUser(request *wire.Frame) error {
	return s.answerAccount(request, string(request.Field("username")), func(a *auth.Account) any { return spellUser(a) })
}

func (s *session) listUsers(request *wire.Frame) error {
	filter := string(request.Field("filter"))
	return answerAccounts(s, request, func(a *auth.Account) (user, bool) { return spellUser(a), strings.Contains(a.Name, filter) })
}

// changeAccount leaves the reading goroutine, since the change waits for the disk.
func (s *session) changeAccount(request *wire.Frame, name string, change func(a *auth.Account, exists bool) error) {
	caller := s.caller()
	s.search(request.Header, func() result { return result{err: s.broker.ChangeAccount(caller, name, change)} })
}

func ifExists(name string, change func(*auth.Account) error) func(*auth.Account, bool) error {
	return func(a *auth.Account, exists bool) error {
		if !exists {
			return fmt.Errorf("%w: %.140q; make it with createUser", access.ErrNoAccount, name)
		}
		return change(a)
	}
}

// answerAccount leaves the body out if there is no such account, as RocketMQ does.
func (s *session) answerAccount(request *wire.Frame, name string, spell func(*auth.Account) any) error {
	accounts, err := s.broker.ListAccounts(s.caller())
	if err != nil {
		return err
	}
	var answer transport.Answer
	if i := slices.IndexFunc(accounts, func(a auth.Account) bool { return a.Name == name && !a.Deleted }); i >= 0 {
		answer = transport.JSON(spell(&accounts[i]))
	}
	s.conn.Answer(request.Header, answer)
	return nil
}

func answerAccounts[T any](s *session, request *wire.Frame, spell func(*auth.Account) (spelt T, wanted bool)) error {
	s.conn.AwaitRoom()
	accounts, err := s.broker.ListAccounts(s.caller())
	if err != nil {
		return err
	}
	list := []T{}
	for i := range accounts {
		if spelt, wanted := spell(&accounts[i]); wanted && !accounts[i].Deleted {
			list = append(list, spelt)
		}
	}
	s.conn.Answer(request.Header, transport.JSON(list))
	return nil
}
