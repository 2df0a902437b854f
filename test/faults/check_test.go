//go:build unix

package faults

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apogeemq/apogee/test/harness"
)

func TestCheckTellsSoundFromMendableFromDamaged(t *testing.T) {
	b := serve(t, harness.ApogeeConfig{})
	for range 3 {
		must(t, b.target.MustAccept(b.target.Send(steadyQueue, 1000)))
	}
	b.terminate()
	dir := b.Config.DataDir
	if o := apogee(t, "check", dir); o.status != 0 || !strings.Contains(o.stdout, "3 messages") || strings.Count(o.stdout+o.stderr, "\n") != 1 {
		t.Fatalf("a sound directory gives %+v", o)
	}

	meta := filepath.Join(dir, "log", "meta.0")
	flipMiddleByte(t, meta)
	if o := apogee(t, "check", dir); o.status != 0 || !strings.Contains(o.stdout, "note: "+meta) {
		t.Fatalf("one damaged copy of the metadata gives %+v", o)
	}
	b.restart()
	b.terminate()

	segment := filepath.Join(dir, "log", "0000000001.log")
	flipMiddleByte(t, segment)
	tryServe(t, dir).mustFailInOneLine(t, segment, "damaged at byte")
	apogee(t, "check", dir).mustFailInOneLine(t, segment, "damaged at byte")
}

func flipMiddleByte(t *testing.T, path string) {
	data, err := os.ReadFile(path)
	must(t, err)
	data[len(bytes.TrimRight(data, "\x00"))/2] ^= 1
	must(t, os.WriteFile(path, data, 0o600))
}

func TestCheckRefusesWhatIsNoDataDirectory(t *testing.T) {
	empty := t.TempDir()
	for _, dir := range []string{empty, filepath.Join(empty, "missing")} {
		apogee(t, "check", dir).mustFailInOneLine(t, dir)
	}
	if made, err := os.ReadDir(empty); len(made) > 0 || err != nil {
		t.Errorf("check left %v behind (%v)", made, err)
	}
	if o := apogee(t, "check"); o.status != 2 {
		t.Errorf("check without a directory gives %+v", o)
	}
}
