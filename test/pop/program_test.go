//go:build java

package pop

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apogeemq/apogee/test/harness"
)

// patience only ends a hang.
const patience = 2 * time.Minute

// program is a running Java application. Its events are the lines that start with "> ".
type program struct {
	*testing.T

	mu    sync.Mutex
	lines []string
}

func startProgram(t *testing.T, artifact, source, class string, args ...string) *program {
	t.Helper()
	classpath, err := harness.Classpath(t.Context(), artifact)
	must(t, err)
	dir := t.TempDir()
	javac := exec.CommandContext(t.Context(), "javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none", "-encoding", "UTF-8",
		"-cp", classpath, "-d", dir, filepath.Join("testdata", source))
	if output, err := javac.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	java := exec.CommandContext(t.Context(), "java", append([]string{
		"-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-Duser.home=" + dir,
		"-Drocketmq.client.rebalance.waitInterval=1000", // Its own 20 s would only make the tests wait.
		"-cp", dir + string(filepath.ListSeparator) + classpath, class,
	}, args...)...)
	harness.DieWithParent(java)
	_, err = java.StdinPipe() // It runs for as long as this is open.
	must(t, err)
	output, err := java.StdoutPipe()
	must(t, err)
	java.Stderr = java.Stdout
	must(t, java.Start())

	p := &program{T: t}
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			p.mu.Lock()
			p.lines = append(p.lines, lines.Text())
			p.mu.Unlock()
		}
	})
	t.Cleanup(func() {
		reading.Wait()
		if _ = java.Wait(); t.Failed() { // The end of the test's context has killed it.
			t.Log(strings.Join(p.lines, "\n"))
		}
	})
	return p
}

// events returns the rest of those that start with a prefix, in order.
func (p *program) events(prefix string) (events []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, line := range p.lines {
		if rest, found := strings.CutPrefix(line, "> "+prefix); found {
			events = append(events, rest)
		}
	}
	return events
}

func (p *program) await(prefixes ...string) {
	p.Helper()
	for _, prefix := range prefixes {
		harness.Await(p, patience, prefix, func() bool { return len(p.events(prefix)) > 0 })
	}
}

// distinct leaves out repeats, which a stock client that pulls may always make.
func distinct(events []string) string {
	slices.Sort(events)
	return strings.Join(slices.Compact(events), ", ")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
