//go:build linux && (containers || release)

package install

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/harness"
)

const (
	checkout = "../.."
	// binaryVariable names the binary to try in place of one built from the checkout.
	binaryVariable   = "INSTALL_TEST_BINARY"
	isolatedVariable = "INSTALL_TEST_ISOLATED"
	// patience is far above the usual wait, for a loaded machine.
	patience = 3 * time.Minute
)

// isolated runs a test in a process whose network has only loopback. There the usual
// ports are free, and a listener on 0.0.0.0 is out of everyone's reach.
func isolated(t *testing.T, test func()) {
	if os.Getenv(isolatedVariable) != "" {
		mustRun(t, "ip", "link", "set", "lo", "up")
		test()
		return
	}
	t.Parallel()
	requireNamespaces(t)
	only := "-test.run=^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--net", os.Args[0], only, "-test.v")
	cmd.Env = append(os.Environ(), isolatedVariable+"=1", binaryVariable+"="+binary(t))
	harness.DieWithParent(cmd)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
}

// requireNamespaces tries all that the tests ask of the system, so that a refusal is not taken for the product's fault.
func requireNamespaces(t *testing.T) {
	t.Helper()
	for command, from := range map[string]string{"unshare": "util-linux", "ip": "iproute2"} {
		if _, err := exec.LookPath(command); err != nil {
			t.Fatalf("these tests need %s; install %s: %v", command, from, err)
		}
	}
	const inside = "ip link set lo up && unshare --map-user=65532 --map-group=65532 --root=/ true"
	if _, err := run(t, "unshare", "--map-root-user", "--net", "sh", "-c", inside); err != nil {
		t.Fatalf("these tests need nested user namespaces and a network namespace, which this machine refuses. "+
			"See the sysctls user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns, and a container's seccomp profile.\n%v", err)
	}
}

func binary(t *testing.T) string {
	if path := os.Getenv(binaryVariable); path != "" {
		return path
	}
	path, err := harness.Binary()
	require.NoError(t, err)
	return path
}

// run returns a program's standard output, and an error that has the rest.
func run(t *testing.T, argv ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Stderr = &stderr
	harness.DieWithParent(cmd)
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout), err
}

func mustRun(t *testing.T, argv ...string) string {
	t.Helper()
	stdout, err := run(t, argv...)
	require.NoError(t, err)
	return stdout
}

// start runs a program until the test ends, and shows its output on failure.
func start(t *testing.T, argv ...string) *harness.Process {
	t.Helper()
	p, err := harness.StartCommand(argv...)
	require.NoError(t, err)
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			t.Logf("%s:\n%s", argv, p.Logs())
		}
	})
	return p
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	for began, pause := time.Now(), 20*time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		require.Less(t, time.Since(began), patience, "%v", err)
		time.Sleep(pause)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}

// documented returns the words that follow a prefix in the manual's commands, up to any redirection.
func documented(t *testing.T, prefix string) (commands [][]string) {
	for line := range strings.Lines(read(t, checkout, "docs/containers.md")) {
		if _, rest, found := strings.Cut(line, prefix+" "); found {
			rest, _, _ = strings.Cut(rest, ">")
			commands = append(commands, strings.Fields(rest))
		}
	}
	require.NotEmpty(t, commands, prefix)
	return commands
}
