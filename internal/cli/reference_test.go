package cli

import (
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/apogeemq/apogee/internal/settings"
)

var update = flag.Bool("update", false, "rewrite the reference of settings")

func TestReferenceOfSettingsIsCurrent(t *testing.T) {
	const path, mark = "../../docs/configuration.md", "-update -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want, _, _ := strings.Cut(string(page), mark)
	want += mark
	for _, command := range kong.Must(&commands{}, defaults()).Model.Children {
		if command.Name == "serve" || command.Name == "nameserver" {
			want += fmt.Sprintf("\n## apogee %s\n\n%s", command.Name, settings.Reference(command))
		}
	}
	if *update {
		err = os.WriteFile(path, []byte(want), 0o600)
	} else if string(page) != want {
		t.Error("the flags have changed; run go test ./internal/cli -run Reference -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}

// A shell or a container has one set of variables for the server and for the commands that call it.
func TestServersTakeNoOtherCommandsVariableForAMistake(t *testing.T) {
	model := kong.Must(&commands{}, defaults()).Model
	for _, command := range model.Leaves(false) {
		for _, flag := range command.Flags {
			for _, variable := range flag.Envs {
				if variable != "APOGEE_CONFIG" {
					t.Setenv(variable, "true")
				}
			}
		}
	}
	for _, server := range []string{"serve", "nameserver"} {
		var said strings.Builder
		if Run(t.Context(), []string{server, "--show-settings"}, nil, io.Discard, &said) != 0 {
			t.Errorf("%s: %s", server, &said)
		}
	}
}
