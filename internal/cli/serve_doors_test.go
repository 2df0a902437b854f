package cli

import (
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/apogeemq/apogee/internal/server"
)

// doorsOf returns what serve makes of its flags, and what it logs meanwhile.
func doorsOf(t *testing.T, flags ...string) (doors server.Doors, logged string) {
	t.Helper()
	var line commands
	if _, err := kong.Must(&line, defaults()).Parse(append([]string{"serve"}, flags...)); err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	doors = line.Serve.doors(slog.New(slog.NewTextHandler(&log, nil)))
	return doors, log.String()
}

func TestShownSettingsTellAFreePortFromTheUsualOne(t *testing.T) {
	var shown strings.Builder
	if Run(t.Context(), []string{"serve", "--grpc-port", "0", "--show-settings"}, nil, &shown, io.Discard) != 0 {
		t.Fatal("it showed no settings")
	}
	file := filepath.Join(t.TempDir(), "apogee.yaml")
	if err := os.WriteFile(file, []byte(shown.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	if doors, _ := doorsOf(t, "--config", file); doors.GRPCPort == nil || *doors.GRPCPort != 0 || doors.KafkaPort != nil {
		t.Errorf("got %+v from\n%s", doors, &shown)
	}
}

func TestServerWarnsThatTheCommandsTLSVariableRefusesNoClearText(t *testing.T) {
	for _, c := range []struct {
		variable, mode string
		warns          bool
	}{{"true", "permissive", true}, {"true", "enforcing", false}, {"", "permissive", false}} {
		t.Setenv("APOGEE_TLS", c.variable)
		if c.variable == "" {
			if err := os.Unsetenv("APOGEE_TLS"); err != nil {
				t.Fatal(err)
			}
		}
		if _, logged := doorsOf(t, "--tls-mode", c.mode); strings.Contains(logged, "APOGEE_TLS_MODE=enforcing") != c.warns {
			t.Errorf("with %+v it logged %q", c, logged)
		}
	}
}
