package cli_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/cli"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/sim/authority"
)

func TestClientCommandsUseTLS(t *testing.T) {
	t.Parallel()
	ca := authority.New(t)
	broker, user := ca.Issue("broker"), ca.Issue("user")
	r, _ := startMember(t, func(c *server.Config) {
		c.Security = door.Security{Mode: door.Mutual, CertFile: broker.CertFile, KeyFile: broker.KeyFile, CAFile: ca.CertFile}
	})
	expect := func(want int, words, command string, flags ...string) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		var printed output
		code := cli.Run(ctx, append(append(strings.Fields(command), "--nameserver", r.nameServer), flags...), nil, &printed, &printed)
		if code != want || !strings.Contains(printed.String(), words) || ctx.Err() != nil {
			t.Errorf("%s %q exits with %d: %s", command, flags, code, &printed)
		}
	}
	missing := filepath.Join(t.TempDir(), "missing.pem")
	for _, c := range []struct{ command, prints string }{
		{"send orders hello", "Sent"},
		{"consume orders --count 1", "hello"},
		{"consume orders --count 1 --group billing", "hello"},
		{"bench drain --count 20", "20"},
	} {
		expect(0, c.prints, c.command, "--tls-ca", ca.CertFile, "--tls-cert", user.CertFile, "--tls-key", user.KeyFile)
		expect(1, "TLS", c.command)
		expect(1, "certificate", c.command, "--tls-ca", ca.CertFile)
		expect(1, missing, c.command, "--tls-ca", missing)
	}
}
