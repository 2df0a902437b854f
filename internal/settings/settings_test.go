package settings

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
)

type command struct {
	Flags
	DataDir    string        `default:"data"`
	Retention  time.Duration `default:"72h"`
	Port       uint16
	Peers      []string
	AutoCreate bool   `negatable:"" default:"true"`
	LogFormat  string `enum:"text,json" default:"text"`
}

func parse(t *testing.T, file string, args ...string) (command, *kong.Context, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "apogee.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	var cli struct {
		Serve command `cmd:""`
	}
	line, err := kong.Must(&cli).Parse(append([]string{"serve", "--config", path}, args...))
	cli.Serve.Config = ""
	return cli.Serve, line, err
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	t.Setenv("APOGEE_RETENTION", "2h")
	t.Setenv("APOGEE_PORT", "2")
	got, _, err := parse(t, "data-dir: file\nretention: 1h\nport: 1\n", "--port", "3")
	if want := (command{DataDir: "file", Retention: 2 * time.Hour, Port: 3, AutoCreate: true, LogFormat: "text"}); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := command{DataDir: "0755", Retention: 72 * time.Hour, Peers: []string{"a:1", "b:2"}, LogFormat: "json"}
	const clean = "data-dir: 0755\npeers: [a:1, b:2]\nauto-create: false\nlog-format: json\n"
	for name, file := range map[string]string{
		"clean":           clean,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"other spellings": "---\n# Ours\n\ndataDir: '0755'\nPEERS:\n  - a:1\n  - b:2\nauto_create: No\nLog-Format: JSON\nretention:\n",
		"two documents":   "data-dir: 0755\npeers: a:1,b:2\n---\nauto-create: false\nlog-format: json\n---\n",
	} {
		if got, _, err := parse(t, file); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, want)
		}
	}
}

func TestMistakesNameTheirPlaceAndCure(t *testing.T) {
	for file, want := range map[string]string{
		"port: 1\nretension: 1h":   `apogee.yaml:2: there is no setting "retension"; did you mean retention?`,
		"retension:":               "did you mean retention?",
		"config: other.yaml":       `there is no setting "config"`,
		"\nretention: 3 days":      "apogee.yaml:2: --retention",
		"port: 1\nPort: 2":         "apogee.yaml:1 too; keep one",
		"port: [1, 2]":             "takes one value",
		"log-format: xml":          "must be one of text,json",
		"log:\n  format: json":     "no sections",
		"brokerName=broker-a":      "apogee import",
		"port: 'open":              "one setting a line",
		strings.Repeat("#", 2<<20): "over 1 MiB",
	} {
		if _, _, err := parse(t, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", file, err, want)
		}
	}
}

func TestOnlyNearVariablesAreMistakes(t *testing.T) {
	t.Setenv("APOGEE_PORT", "tcp://10.0.0.1:9876")
	t.Setenv("APOGEE_SERVICE_HOST", "10.0.0.1")
	if got, _, err := parse(t, ""); err != nil || got.Port != 0 {
		t.Fatalf("with Kubernetes's variables: got %+v, %v", got, err)
	}
	t.Setenv("APOGEE_RETENSION", "1h")
	if _, _, err := parse(t, ""); err == nil || !strings.Contains(err.Error(), "did you mean APOGEE_RETENTION?") {
		t.Fatalf("got %v", err)
	}
}

func TestShownSettingsReadBackAlike(t *testing.T) {
	want, line, err := parse(t, "", "--data-dir", "no: #1", "--peers", `a\,b,c`, "--no-auto-create", "--retention", "90m")
	var shown strings.Builder
	if err != nil || Show(&shown, line.Selected()) != nil {
		t.Fatal(err)
	}
	if got, _, err := parse(t, shown.String()); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%s\ngot %+v, %v; want %+v", &shown, got, err, want)
	}
}

func FuzzFile(f *testing.F) {
	f.Add([]byte("a: 1\nb: [x, y]\n---\nc: &x z\nd: *x"))
	f.Fuzz(func(t *testing.T, content []byte) {
		all, _ := parseFile("f", content)
		seen := map[string]bool{}
		for _, g := range all {
			if seen[plain(g.key)] {
				t.Fatalf("%q was taken twice", g.key)
			}
			seen[plain(g.key)] = true
		}
	})
}
