package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/cli"
)

func TestClientCommandsSignTheirRequests(t *testing.T) {
	r := newRig(t)
	right, wrong := filepath.Join(t.TempDir(), "right"), filepath.Join(t.TempDir(), "wrong")
	r.run("account init --credentials " + right)
	if err := os.WriteFile(wrong, []byte("APOGEE_ACCESS_KEY=someone\nAPOGEE_SECRET_KEY=a guess\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, command := range []string{"send orders hello", "consume orders --count 1", "consume orders --count 1 --group billing", "bench transactions --count 20", "bench tag-filter --count 20 --one-in 2"} {
		for _, credentials := range []string{right, wrong} {
			var printed output
			code := cli.Run(t.Context(), append(strings.Fields(command), "--nameserver", r.nameServer, "--credentials", credentials), nil, &printed, &printed)
			if refused := credentials == wrong; (code != 0) != refused || strings.Contains(printed.String(), "not authenticated") != refused {
				t.Fatalf("%s with the %s key exits with %d: %s", command, filepath.Base(credentials), code, &printed)
			}
		}
	}
}
