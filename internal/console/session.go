package console

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/door"
)

const (
	sessionLife = 12 * time.Hour
	// Past these, a sign-in ends the oldest session: of its own key or main account if that has so many, and else of any.
	maxSessions          = 4096
	maxSessionsOfAnOwner = 256
	maxSessionsOfAKey    = 32
)

var errSignedOut = errors.New("signed out")

// session keeps a key out of the browser. The broker judges it anew at each call.
type session struct {
	key   auth.Key
	owner string
	ends  time.Time
}

type sessions struct {
	mu   sync.Mutex
	byID map[string]session
}

func (s *sessions) key(id string) *auth.Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found, ok := s.byID[id]; ok && time.Now().Before(found.ends) {
		return &found.key
	}
	return nil
}

func (s *sessions) begin(account string, key auth.Key) (id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID == nil {
		s.byID = map[string]session{}
	}
	now, owner := time.Now(), ownerOf(account)
	maps.DeleteFunc(s.byID, func(_ string, old session) bool { return now.After(old.ends) })
	s.keepBelow(maxSessionsOfAKey, func(old session) bool { return old.key.ID == key.ID })
	s.keepBelow(maxSessionsOfAnOwner, func(old session) bool { return old.owner == owner })
	s.keepBelow(maxSessions, func(session) bool { return true })
	id = rand.Text()
	s.byID[id] = session{key, owner, now.Add(sessionLife)}
	return id
}

// ownerOf is whom limits count against, since a main account can make sub-accounts at will.
func ownerOf(account string) string { return (&auth.Account{Name: account}).Owner() }

func (s *sessions) keepBelow(limit int, counts func(session) bool) {
	count, oldest := 0, ""
	for id, candidate := range s.byID {
		if counts(candidate) {
			if count++; oldest == "" || candidate.ends.Before(s.byID[oldest].ends) {
				oldest = id
			}
		}
	}
	if count >= limit {
		delete(s.byID, oldest)
	}
}

func (s *sessions) end(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byID, id)
}

// identify has the broker say who calls with a key, or with none.
func (v *visit) identify(key *auth.Key) (err error) {
	config := &v.console.config
	browser, _ := netip.ParseAddrPort(v.r.RemoteAddr) // An unknown address is in no range.
	v.entry = &adminclient.Client{
		Addresses: []string{"localhost"}, Key: key, Transport: inProcess{config, v.r.RemoteAddr, v.r.Host},
		Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, dialPatience)
			defer cancel()
			return config.DialFor(ctx, address, browser)
		},
	}
	v.Self, err = adminclient.Get[admin.Self](v.ctx, v.entry, "self", nil)
	return err
}

// dialPatience is how long a broker group that is down can hold up each of a page's questions.
const dialPatience = 2 * time.Second

// admit stands before every page that tells anything.
func (v *visit) admit() error {
	key := v.console.sessions.key(cookie(v.r, sessionCookie))
	err := v.identify(key)
	if errors.Is(err, auth.ErrUnauthenticated) {
		v.console.sessions.end(cookie(v.r, sessionCookie))
		return errSignedOut
	}
	if v.SignedIn = key != nil; err != nil {
		return err
	}
	// On a follower only the leader has seen the key, and this connection is still a stranger's.
	if conn := door.From(v.ctx); conn != nil {
		if err := conn.Identify(""); err != nil {
			return err
		}
	}
	v.Admitted = true
	if v.brokers, err = v.entry.Brokers(v.ctx); err != nil && v.r.Method == http.MethodGet {
		// Without name servers there is still this broker group to look at.
		v.warn(err)
		v.brokers, err = []*adminclient.Client{v.entry}, nil
	}
	v.brokers = slices.DeleteFunc(v.brokers, (*adminclient.Client).IsForeign)
	return err
}

// Monitors tells whether the visitor may see the figures of the whole cluster.
func (v *visit) Monitors() bool {
	return v.Self.Role == auth.RoleOperator || v.Self.Role == auth.RoleMonitor
}

func signInForm(v *visit) error { return v.render("sign in", say("Sign in"), nil) }

func signIn(v *visit) error {
	key := auth.Key{ID: v.field("key"), Secret: auth.Secret(v.r.PostForm.Get("secret"))}
	if err := v.identify(&key); err != nil {
		return err
	}
	if !v.Self.Open {
		v.startSession(key)
	}
	return v.redirect(local(v.field("back")))
}

func (v *visit) startSession(key auth.Key) {
	v.console.sessions.end(cookie(v.r, sessionCookie))
	v.setCookie(sessionCookie, v.console.sessions.begin(v.Self.Name, key), sessionLife)
}

func signOut(v *visit) error {
	v.console.sessions.end(cookie(v.r, sessionCookie))
	v.setCookie(sessionCookie, "", -time.Second)
	return v.redirect("/sign-in")
}
