//go:build linux && (containers || release)

package install

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

const (
	composeFile   = "deploy/compose/compose.yaml"
	clusterSecret = "0f8b1c6d2e7a49358c0d6b1f7e2a5c94"
)

type compose struct {
	Services map[string]struct {
		Command, Ports, Volumes []string
		Environment             map[string]string
		Healthcheck             struct{ Test []string }
	}
	Networks map[string]struct {
		IPAM struct {
			Config []struct {
				Range string `yaml:"ip_range"`
			}
		}
	}
}

// readCompose changes one thing besides the secret: its network moves from 172.… to 127.….
func readCompose(t *testing.T) (c compose) {
	text := regexp.MustCompile(`\$\{APOGEE_CLUSTER_SECRET:\?.*\}`).ReplaceAllString(read(t, checkout, composeFile), clusterSecret)
	require.NoError(t, yaml.Unmarshal([]byte(strings.ReplaceAll(text, " 172.", " 127.")), &c))
	return c
}

func TestCompose(t *testing.T) {
	isolated(t, func() {
		i, file := readImage(t), readCompose(t)
		names := slices.Sorted(maps.Keys(file.Services))
		require.Len(t, names, 3)

		var members []*container
		var hosts strings.Builder
		fromHost, fromContainer := network{}, network{}
		ip := netip.MustParsePrefix(file.Networks["default"].IPAM.Config[0].Range).Addr()
		for _, name := range names {
			// With an address of its own on the interface, whoever dials it also comes from it.
			ip = ip.Next()
			mustRun(t, "ip", "address", "add", ip.String()+"/32", "dev", "lo")
			fmt.Fprintln(&hosts, ip, name)

			service := file.Services[name]
			require.Empty(t, service.Command)
			_, volume, _ := strings.Cut(service.Volumes[0], ":")
			c := i.create(t, []string{volume})
			for variable, value := range service.Environment {
				c.env = append(c.env, variable+"="+value)
			}
			for _, mapping := range service.Ports {
				port := fromHost.publish(mapping)
				fromContainer[net.JoinHostPort(name, port)] = net.JoinHostPort(ip.String(), port)
			}
			members = append(members, c)
		}
		up := func() {
			for _, c := range members {
				write(t, filepath.Join(c.root, "etc/hosts"), hosts.String())
				c.start()
			}
			for n, c := range members {
				c.awaitCommand(file.Services[names[n]].Healthcheck.Test[1:]...)
			}
		}

		up()
		j := newJob(t, members[0].found(documented(t, "docker compose exec -T "+names[0])))
		j.run(fromHost, "127.0.0.1")

		for _, c := range members {
			c.stop()
		}
		up()
		members[0].awaitCommand("apogee", "cluster", "status")
		j.run(fromContainer, names[0])
	})
}
