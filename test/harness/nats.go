package harness

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// NATSVersion is the release of the NATS server that StartNATS runs.
const NATSVersion = "v2.15.3"

// NATSConfig says how to run NATS with JetStream.
type NATSConfig struct {
	Dir     string
	Sync    bool     // Sync every write, which it does not by default.
	Servers int      // More than one form a cluster.
	Prefix  []string // A command to run them under, such as taskset.
}

// NATSBinary builds the server from its Go module, once on a machine.
func NATSBinary(ctx context.Context) (string, error) {
	const module = "github.com/nats-io/nats-server/v2@" + NATSVersion
	dir, err := cacheDir("nats", module)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "nats-server")
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return path, err
	}
	return path, replaceFile(path, func(draft string) error {
		_, err := run(ctx, dir, "env", "GOBIN="+filepath.Dir(draft), "go", "install", module)
		return err
	})
}

// StartNATS waits until the servers listen, and returns the first one's address.
// A cluster takes a moment more to elect its leader.
func StartNATS(ctx context.Context, config NATSConfig) (address string, processes []*Process, err error) {
	count := max(config.Servers, 1)
	first, err := FreePorts(ctx, 2*count) // For clients, then for routes.
	for i := 0; i < count && err == nil; i++ {
		settings := fmt.Sprintf("server_name: n%d\nlisten: %q\nmax_payload: 8MB\n", i, loopbackAddr(first+i))
		if count > 1 {
			settings += fmt.Sprintf("cluster { name: peers, listen: %q, routes: [%q, %q] }\n", loopbackAddr(first+count+i),
				"nats://"+loopbackAddr(first+count), "nats://"+loopbackAddr(first+count+1))
		}
		var process *Process
		if process, err = config.launch(ctx, filepath.Join(config.Dir, strconv.Itoa(i)), settings); err == nil {
			processes = append(processes, process)
		}
	}
	if err != nil {
		for _, process := range processes {
			process.Kill()
		}
		return "", nil, err
	}
	return loopbackAddr(first), processes, nil
}

func (c NATSConfig) launch(ctx context.Context, dir, settings string) (*Process, error) {
	interval := "2m" // Its default.
	if c.Sync {
		interval = "always"
	}
	settings += fmt.Sprintf("jetstream { store_dir: %q, sync_interval: %q }\n", dir, interval)
	path := dir + ".conf"
	server, err := NATSBinary(ctx)
	if err := errors.Join(err, os.WriteFile(path, []byte(settings), 0o600)); err != nil {
		return nil, err
	}
	return startServer(ctx, "nats-server", slices.Concat(c.Prefix, []string{server, "--config", path}), "Server is ready")
}
