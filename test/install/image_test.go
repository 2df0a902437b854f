//go:build linux && (containers || release)

package install

import (
	"debug/elf"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// image is the last stage of the Dockerfile.
type image struct {
	uid                          string
	program                      string
	owned, volumes, ports, env   []string
	entrypoint, cmd, healthcheck []string
}

func readImage(t *testing.T) (i image) {
	_, stage, found := strings.Cut(read(t, checkout, "Dockerfile"), "\nFROM scratch\n")
	require.True(t, found, "the image must be empty, as the root is here")
	for line := range strings.Lines(stage) {
		execForm := func(into *[]string) {
			_, list, _ := strings.Cut(line, "[")
			require.NoError(t, json.Unmarshal([]byte("["+list), into))
		}
		switch words := strings.Fields(line); words[0] {
		case "#":
		case "COPY":
			if from, to := words[len(words)-2], words[len(words)-1]; from == "/out/apogee" {
				i.program = to
			} else {
				require.Equal(t, "/out/empty", from)
				require.Contains(t, stage, "USER "+strings.TrimPrefix(words[2], "--chown=")+"\n")
				i.owned = append(i.owned, to)
			}
		case "USER":
			i.uid, _, _ = strings.Cut(words[1], ":")
		case "ENV":
			i.env = append(i.env, words[1:]...)
		case "VOLUME":
			i.volumes = words[1:]
		case "EXPOSE":
			i.ports = words[1:]
		case "HEALTHCHECK":
			execForm(&i.healthcheck)
		case "ENTRYPOINT":
			execForm(&i.entrypoint)
		case "CMD":
			execForm(&i.cmd)
		default:
			t.Fatalf("this test cannot act on %q", line)
		}
	}
	return i
}

// create makes a root that is read-only but for the volumes.
func (i image) create(t *testing.T, volumes []string, env ...string) *container {
	program, err := elf.Open(binary(t))
	require.NoError(t, err)
	defer program.Close()
	require.Nil(t, program.Section(".interp"), "an empty root needs a static binary; set CGO_ENABLED=0")

	root := t.TempDir()
	mustRun(t, "install", "-D", binary(t), filepath.Join(root, i.program))
	require.Subset(t, i.owned, volumes)
	for _, dir := range i.owned {
		require.NoError(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || slices.Contains(volumes, strings.TrimPrefix(path, root)) {
			return err
		}
		return os.Chmod(path, 0o555)
	}))
	return &container{T: t, root: root, uid: i.uid, env: slices.Concat(i.env, env), command: slices.Concat(i.entrypoint, i.cmd)}
}

func TestImage(t *testing.T) {
	isolated(t, func() {
		i := readImage(t)
		c := i.create(t, i.volumes)
		_, err := c.exec(c.command...)
		require.ErrorContains(t, err, "with no account")
		_, err = c.exec(i.healthcheck...)
		require.ErrorContains(t, err, "no broker answers")

		const volume = "-v apogee:/var/lib/apogee"
		j := newJob(t, c.mustExec(append(i.entrypoint, documented(t, "docker run --rm "+volume+" localhost/apogee:local")[0]...)...))
		published, options := network{}, documented(t, "docker run -d "+volume)[0]
		for n, option := range options {
			if option == "-e" {
				c.env = append(c.env, options[n+1])
			}
		}
		for _, mapping := range documented(t, "    -p") {
			for _, p := range slices.DeleteFunc(mapping, func(word string) bool { return !strings.Contains(word, ":") }) {
				require.Contains(t, i.ports, published.publish(p))
			}
		}
		for range 2 {
			c.start()
			c.awaitCommand(i.healthcheck...)
			j.run(published, "127.0.0.1")
			c.stop()
		}
	})
}

// publish takes IP:PORT:PORT, and returns the port inside. The container's side of it is
// another address than the host's, as it would be.
func (n network) publish(mapping string) (inside string) {
	at := strings.LastIndex(mapping, ":")
	n[mapping[:at]] = "127.0.0.2" + mapping[at:]
	return mapping[at+1:]
}
