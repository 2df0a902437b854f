//go:build unix

package env_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/apogeemq/apogee/internal/env"
)

// A segment is mapped far past its end, and a damaged index may point anywhere.
func TestReadingAheadPastTheEndDoesNoHarm(t *testing.T) {
	const limit = 3<<20 + 100
	path := filepath.Join(t.TempDir(), "file")
	err := os.WriteFile(path, []byte("short"), 0o600)
	mapped, mapErr := env.OS{}.Map(path, limit)
	if err := errors.Join(err, mapErr); err != nil {
		t.Fatal(err)
	}
	defer mapped.Close()
	for _, offset := range []int64{0, limit - 1, limit, 1<<32 - 1} {
		mapped.(env.Prefetcher).ReadAhead(offset)
	}
	got := make([]byte, 5)
	if _, err := mapped.ReadAt(got, 0); err != nil || string(got) != "short" {
		t.Fatalf("read %q: %v", got, err)
	}
}
