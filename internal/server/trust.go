package server

import (
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/apogeemq/apogee/internal/door"
)

var (
	errNoSecret = fmt.Errorf("with accounts or beyond loopback, brokers and name servers must prove themselves to each other; "+
		"give them all the same secret, in --cluster-secret-file or %s", door.SecretVariable)
	errNoProof = fmt.Errorf("it admits only those who have the cluster's secret or certificate; see --cluster-secret-file and %s", door.SecretVariable)
)

func (s *Server) hasAccounts() bool {
	if b := s.broker.Load(); b != nil {
		return !b.Accounts().Open()
	}
	return !s.config.access.fallback.Open()
}

// lacksSecret reports whether the flags name others of ours, to whom this broker cannot prove itself.
func (s *Server) lacksSecret() bool {
	c := &s.config
	return !s.doors.KnowsMembers() && (len(c.Peers) > 0 || c.Master != "" || len(c.Names.ours()) > 0)
}

// mayTrustAnyone says why members cannot do without proof. They can where clients need none.
func (s *Server) mayTrustAnyone() error {
	if c := &s.config; !c.IP.IsLoopback() && !c.Insecure || s.hasAccounts() {
		return errNoSecret
	}
	return nil
}

// checkFirstAccount says why a first account would cut this broker off from its cluster.
func (s *Server) checkFirstAccount() error {
	if s.lacksSecret() || !s.doors.KnowsMembers() && len(s.node.View().Members) > 1 {
		return errNoSecret
	}
	return nil
}

func (s *Server) admitPeer(conn *door.Conn) error {
	switch {
	case door.IsMember(conn):
		return nil
	case s.doors.KnowsMembers():
		return errNoProof
	case s.recovering.Load():
		return door.ErrStarting
	}
	return s.mayTrustAnyone()
}

// dialMember is for peers, and for Apogee's name servers.
func (s *Server) dialMember(ctx context.Context, network, address string) (net.Conn, error) {
	if s.doors.KnowsMembers() {
		return s.doors.DialMember(ctx, network, address)
	}
	if err := s.mayTrustAnyone(); err != nil {
		return nil, err
	}
	return s.doors.Dial(ctx, network, address)
}

func (s *Server) dialNameServer(ctx context.Context, network, address string) (net.Conn, error) {
	if slices.Contains(s.config.Names.Apache, address) {
		return s.doors.Dial(ctx, network, address)
	}
	return s.dialMember(ctx, network, address)
}
