//go:build linux && release

package install

import (
	"debug/buildinfo"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// emulators has the processors of the Linux artifacts, each with what runs it on the other.
var emulators = map[string]string{"amd64": "/usr/bin/qemu-x86_64-static", "arm64": "/usr/bin/qemu-aarch64-static"}

func artifact(t *testing.T, pattern string) string {
	found, err := filepath.Glob(filepath.Join(checkout, "dist", pattern))
	require.NoError(t, err)
	require.Len(t, found, 1, "dist/%s is made by .ci/release", pattern)
	return found[0]
}

// checkVersion wants the tag of the checkout's commit or, without one, that commit.
func checkVersion(t *testing.T, version string) {
	if tags := strings.Fields(mustRun(t, "git", "tag", "--points-at", "HEAD", "--list", "v*")); len(tags) > 0 {
		require.Contains(t, tags, strings.TrimSuffix(version, "+dirty"))
	} else {
		require.Contains(t, version, "-"+mustRun(t, "git", "rev-parse", "HEAD")[:12])
	}
}

// installation is a program in a container's root.
type installation struct {
	*container
	program []string
}

func newInstallation(c *container, arch string, command ...string) installation {
	var emulator []string
	if arch != runtime.GOARCH {
		emulator = []string{emulators[arch]}
		mustRun(c.T, "install", "-D", emulator[0], filepath.Join(c.root, emulator[0]))
	}
	c.command = slices.Concat(emulator, command)
	return installation{c, slices.Concat(emulator, command[:1])}
}

func (i installation) apogee(line string) string {
	i.Helper()
	return i.mustExec(slices.Concat(i.program, strings.Fields(line))...)
}

// serveOnce starts the broker, sends the last of the bodies, reads them all and stops it.
func (i installation) serveOnce(bodies ...string) {
	i.Helper()
	checkVersion(i.T, strings.Fields(i.apogee("version"))[1])
	i.start()
	i.awaitCommand(slices.Concat(i.program, []string{"health"})...)
	i.apogee("send orders " + bodies[len(bodies)-1])
	require.ElementsMatch(i, bodies, strings.Fields(i.apogee("consume orders --until-end")))
	i.stop()
}

func TestChecksumsCoverEveryArtifact(t *testing.T) {
	verified := mustRun(t, "env", "-C", filepath.Dir(artifact(t, "SHA256SUMS")), "sha256sum", "--check", "--strict", "SHA256SUMS")
	for _, pattern := range []string{"*.tar.gz", "*.zip", "*.deb"} {
		found, _ := filepath.Glob(filepath.Join(checkout, "dist", pattern))
		require.NotEmpty(t, found)
		for _, path := range found {
			require.Contains(t, verified, filepath.Base(path)+": OK")
		}
	}
}

func TestLinuxArchive(t *testing.T) {
	for arch := range emulators {
		t.Run(arch, func(t *testing.T) {
			isolated(t, func() {
				c := &container{T: t, root: t.TempDir(), uid: "1000"}
				mustRun(t, "tar", "-xf", artifact(t, "*_linux_"+arch+".tar.gz"), "--no-same-owner", "--strip-components=1", "-C", c.root)
				require.FileExists(t, filepath.Join(c.root, "docs/install.md"))
				i := newInstallation(c, arch, "/apogee", "serve")
				i.serveOnce("first")
				i.serveOnce("first", "second")
			})
		})
	}
}

// Nothing here can run these.
func TestOtherArchivesHoldTheirSystemsBinary(t *testing.T) {
	for _, target := range []string{"darwin_amd64", "darwin_arm64", "windows_amd64"} {
		dir, archive := t.TempDir(), artifact(t, "*_"+target+".*")
		program := filepath.Join(dir, "apogee")
		if strings.HasSuffix(archive, ".zip") {
			program += ".exe"
			mustRun(t, "unzip", "-j", archive, "*/apogee.exe", "-d", dir)
		} else {
			mustRun(t, "tar", "-xf", archive, "--strip-components=1", "-C", dir)
		}
		info, err := buildinfo.ReadFile(program)
		require.NoError(t, err)
		checkVersion(t, info.Main.Version)
		system, arch, _ := strings.Cut(target, "_")
		require.Contains(t, info.String(), "GOOS="+system)
		require.Contains(t, info.String(), "GOARCH="+arch)
	}
}
