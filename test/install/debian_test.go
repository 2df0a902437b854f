//go:build linux && release

package install

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	unitFile   = "usr/lib/systemd/system/apogee.service"
	configFile = "etc/apogee/apogee.yaml"
	enabled    = "etc/systemd/system/multi-user.target.wants/apogee.service"
)

func submatch(t *testing.T, pattern, text string) string {
	found := regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(text)
	require.NotNil(t, found, "%s in %s", pattern, text)
	return found[1]
}

func TestDebianPackage(t *testing.T) {
	for arch := range emulators {
		t.Run(arch, func(t *testing.T) {
			isolated(t, func() {
				root, deb := t.TempDir(), artifact(t, "*_"+arch+".deb")
				write(t, filepath.Join(root, "var/lib/dpkg/status"), "")
				// The root has no other package, so the scripts use this machine's tools on it.
				dpkg := func(args ...string) {
					mustRun(t, append([]string{"dpkg", "--root", root, "--log", filepath.Join(root, "dpkg.log"),
						"--force-script-chrootless,depends,architecture"}, args...)...)
				}
				isEnabled := func() bool {
					_, err := os.Lstat(filepath.Join(root, enabled))
					return err == nil
				}
				dpkg("--install", deb)
				require.True(t, isEnabled())

				// What systemd would do with the unit, short of the sandbox.
				unit := read(t, root, unitFile)
				uid := submatch(t, "^"+submatch(t, "^User=(.+)", unit)+`:x:(\d+):.*nologin`, read(t, root, "etc/passwd"))
				state := filepath.Join(root, "var/lib", submatch(t, "^StateDirectory=(.+)", unit))
				require.NoError(t, os.Mkdir(state, 0o700))
				i := newInstallation(&container{T: t, root: root, uid: uid}, arch, strings.Fields(submatch(t, "^ExecStart=(.+)", unit))...)
				i.serveOnce("first")
				require.DirExists(t, filepath.Join(state, "log"))

				edited := read(t, root, configFile) + "retention: 100h\n"
				write(t, filepath.Join(root, configFile), edited)
				require.NoError(t, os.Remove(filepath.Join(root, enabled)))
				dpkg("--install", deb)
				require.Equal(t, edited, read(t, root, configFile), "after an upgrade")
				require.False(t, isEnabled(), "after an upgrade")
				i.serveOnce("first", "second")

				dpkg("--remove", "apogee")
				require.NoFileExists(t, filepath.Join(root, "usr/bin/apogee"))
				require.Equal(t, edited, read(t, root, configFile), "after a removal")
				dpkg("--purge", "apogee")
				require.NoFileExists(t, filepath.Join(root, configFile))
				dpkg("--install", deb)
				require.True(t, isEnabled(), "after a purge")
				i.serveOnce("first", "second", "third")
			})
		})
	}
}

func TestUnitIsValidAndHardened(t *testing.T) {
	root := t.TempDir()
	mustRun(t, "dpkg-deb", "--extract", artifact(t, "*_amd64.deb"), root)
	write(t, filepath.Join(root, filepath.Dir(unitFile), "sysinit.target"), "[Unit]\n")
	// An unknown key is only a warning.
	require.Empty(t, mustRun(t, "sh", "-c", `systemd-analyze verify --man=no --root="$0" apogee.service 2>&1`, root))
	// In tenths, of an exposure that goes from 0 to 10.
	mustRun(t, "systemd-analyze", "security", "--offline=true", "--threshold=15", filepath.Join(root, unitFile))
}
