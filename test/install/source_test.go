//go:build linux && release

package install

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/apogeemq/apogee"
	// tag is above every real one that the commit may have.
	tag = "v0.9999.0"
)

// source is a fresh clone of the checkout's commit, and a Go that takes the module from it.
type source struct {
	*testing.T
	clone, bin string
	env        []string
}

func newSource(t *testing.T) *source {
	s := &source{T: t, clone: t.TempDir(), bin: t.TempDir()}
	mustRun(t, "git", "clone", "--quiet", checkout, s.clone)
	settings := strings.Fields(mustRun(t, "go", "env", "GOMODCACHE", "GOPROXY"))
	s.env = []string{
		"GOBIN=" + s.bin,
		// As in the release, so that most is compiled already.
		"CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw",
		// The made-up version must stay out of the real cache, which only supplies the other modules.
		"GOMODCACHE=" + t.TempDir(), "GOPROXY=file://" + settings[0] + "/cache/download," + settings[1],
		"GOPRIVATE=" + module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + s.clone + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
	return s
}

func (s *source) goIn(dir, line string) string {
	s.Helper()
	return mustRun(s.T, slices.Concat([]string{"env", "-C", dir}, s.env, []string{"go"}, strings.Fields(line))...)
}

// install returns the version that the installed binary reports.
func (s *source) install(dir, what string) string {
	s.Helper()
	program := filepath.Join(s.bin, "apogee")
	require.NoError(s, os.RemoveAll(program))
	s.goIn(dir, "install "+what)
	return strings.Fields(mustRun(s.T, program, "version"))[1]
}

func TestFromSource(t *testing.T) {
	s := newSource(t)
	checkVersion(t, s.install(s.clone, "./cmd/apogee"))

	mustRun(t, "git", "-C", s.clone, "tag", tag)
	require.Equal(t, tag, s.install(s.clone, "./cmd/apogee"))
	require.Equal(t, tag, s.install(t.TempDir(), module+"/cmd/apogee@"+tag))

	app := t.TempDir()
	require.NoError(t, os.CopyFS(app, os.DirFS("testdata/app")))
	s.goIn(app, "mod init example.com/app")
	s.goIn(app, "get "+module+"/client@"+tag+" "+module+"/apogeetest@"+tag)
	require.Contains(t, s.goIn(app, "test -v -count=1 ."), "--- PASS: TestReminderComesAfterADay")
}
