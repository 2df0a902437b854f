package env_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/env"
)

// The page cache must never show what a direct write has replaced, such as the zeros that it has read ahead.
func TestUncachedWritesMixWithOthersAndWithReads(t *testing.T) {
	path, noise := filepath.Join(t.TempDir(), "file"), make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	check := func(t rapid.TB, sizes []int, isUncached func() bool) {
		file, err := env.OS{}.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		mapped, err := env.OS{}.Map(path, int64(len(noise)))
		if err := errors.Join(err, file.Allocate(0, 64<<10)); err != nil {
			t.Fatal(err)
		}
		defer mapped.Close()
		end := 0
		for _, size := range sizes {
			if isUncached() {
				err = env.WriteUncached(file, noise[end:end+size], int64(end))
			} else {
				_, err = file.WriteAt(noise[end:end+size], int64(end))
			}
			if err != nil {
				t.Fatalf("writing %d bytes at %d: %v", size, end, err)
			}
			end += size
			got := make([]byte, end)
			if _, err := mapped.ReadAt(got, 0); err != nil || !bytes.Equal(got, noise[:end]) {
				t.Fatalf("the first %d bytes are not what was written: %v", end, err)
			}
		}
	}
	check(t, []int{100, len(noise) - 200, 100}, func() bool { return true })
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOfN(rapid.SampledFrom([]int{1, 37, 4095, 4096, 8192, 30_000}), 1, 5).Draw(t, "sizes")
		check(t, sizes, func() bool { return rapid.Bool().Draw(t, "uncached") })
	})
}

// Linux refuses a direct write that is not aligned just as it does where there is no direct I/O.
func TestRefusedDirectWriteGoesThroughThePageCache(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	file, err := env.OS{}.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	n, err := file.WriteDirect([]byte("odd"), 1)
	got, readErr := env.ReadFile(env.OS{}, path)
	if err := errors.Join(err, readErr); err != nil || n != 3 || string(got) != "\x00odd" {
		t.Fatalf("wrote %d bytes and read %q: %v", n, got, err)
	}
}
