// Package move reads a live RocketMQ cluster: its topics and groups, to make the same
// in Apogee, and what it still holds, to say when it can be stopped.
//
// No request that it makes of RocketMQ changes anything there.
package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/caller"
	"github.com/apogeemq/apogee/internal/nameserver"
	"github.com/apogeemq/apogee/internal/wire"
)

// Source is a RocketMQ cluster.
type Source struct {
	// NameServers must all answer, since one that has just started may lack a broker.
	NameServers []string
	Cluster     string
	Dial        caller.Dial
	// AccessKey and SecretKey sign the requests, unless they are empty.
	AccessKey, SecretKey string
}

func (s *Source) connect(ctx context.Context, address string) (*caller.Conn, error) {
	conn, err := s.Dial.Connect(ctx, address)
	if err == nil {
		conn.Signer = wire.NewSigner(s.AccessKey, s.SecretKey)
	}
	return conn, err
}

func (s *Source) listBrokers(ctx context.Context, nameServer string) (nameserver.Cluster, error) {
	conn, err := s.connect(ctx, nameServer)
	if err != nil {
		return nameserver.Cluster{}, err
	}
	defer conn.Close()
	return caller.Get[nameserver.Cluster](conn, wire.GetClusterInfo, nil)
}

// masterAddresses has "" for a broker group whose master is down.
func (s *Source) masterAddresses(ctx context.Context) (map[string]string, error) {
	const masterID = 0
	masters, clusters := map[string]string{}, map[string]bool{}
	for _, address := range s.NameServers {
		known, err := s.listBrokers(ctx, address)
		if err != nil {
			return nil, fmt.Errorf("ask RocketMQ's name server %s, or leave it out of --from: %w", address, err)
		}
		for name, g := range known.Groups {
			if clusters[g.Cluster] = true; g.Cluster != s.Cluster {
				continue
			}
			first, second := masters[name], g.Addresses[masterID]
			if first != "" && second != "" && first != second {
				return nil, fmt.Errorf("the name servers give %s two masters, %s and %s; wait until they agree, or rename one", name, first, second)
			}
			masters[name] = cmp.Or(first, second)
		}
	}
	if len(masters) == 0 {
		return nil, fmt.Errorf("the name servers know no broker of cluster %s, but the clusters %q; check --from and --from-cluster", s.Cluster, slices.Sorted(maps.Keys(clusters)))
	}
	return masters, nil
}

// eachMaster visits RocketMQ's masters in the order of their names, and passes over Apogee's.
func (s *Source) eachMaster(ctx context.Context, visit func(*master) error) error {
	addresses, err := s.masterAddresses(ctx)
	if err != nil {
		return err
	}
	var ours []string
	for _, name := range slices.Sorted(maps.Keys(addresses)) {
		if addresses[name] == "" {
			return fmt.Errorf("%s has no master, and a slave may be behind; start its master", name)
		}
		switch err := s.visit(ctx, name, addresses[name], visit); {
		case errors.Is(err, errNotRocketMQ):
			ours = append(ours, name)
		case caller.Refused(err, wire.NoPermission), caller.Refused(err, wire.SystemError) && strings.Contains(err.Error(), "AclException"):
			return fmt.Errorf("%s at %s: %w\ngive the key of one of RocketMQ's administrators with --from-credentials", name, addresses[name], err)
		case err != nil:
			return fmt.Errorf("%s at %s: %w", name, addresses[name], err)
		}
	}
	if len(ours) == len(addresses) {
		return fmt.Errorf("cluster %s has only Apogee's brokers (%s); check --from and --from-cluster", s.Cluster, strings.Join(ours, ", "))
	}
	return nil
}

func (s *Source) visit(ctx context.Context, name, address string, visit func(*master) error) error {
	conn, err := s.connect(ctx, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	m := &master{name: name, cluster: s.Cluster, conn: conn}
	if err := m.load(); err != nil {
		return err
	}
	return visit(m)
}
