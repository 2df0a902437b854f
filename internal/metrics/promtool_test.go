//go:build servers

package metrics

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

func TestPromtoolAcceptsTheScrape(t *testing.T) { promtool(t, everySeries(), "check", "metrics") }

func TestPromtoolAcceptsTheAlerts(t *testing.T) {
	promtool(t, "", "check", "rules", shipped+"alerts.yaml")
	promtool(t, "", "test", "rules", shipped+"alerts_test.yaml")
}

func TestPromtoolParsesTheDashboard(t *testing.T) {
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, q := range shippedQueries(t) {
		rules += fmt.Sprintf("  - {record: q%d, expr: %q}\n", i, strings.ReplaceAll(q.Expr, "$__rate_interval", "1m"))
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "", "check", "rules", path)
}
