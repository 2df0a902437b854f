package harness

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

const productModule = "github.com/apogeemq/apogee"

var binary = sync.OnceValues(func() (string, error) { return buildBinary(context.Background()) })

// Binary returns the path of the apogee binary, built once per process from
// the enclosing checkout. The working directory must be inside that checkout.
func Binary() (string, error) { return binary() }

func buildBinary(ctx context.Context) (string, error) {
	root, err := run(ctx, "", "go", "list", "-m", "-f", "{{.Dir}}", productModule)
	if err != nil {
		return "", err
	}
	dir, err := cacheDir("bin", root)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "apogee")
	return path, replaceFile(path, func(draft string) error {
		_, err := run(ctx, root, "go", "build", "-o", draft, "./cmd/apogee")
		return err
	})
}

// cacheDir returns a directory that lasts between runs, one per kind and key.
func cacheDir(kind, key string) (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache directory: %w", err)
	}
	sum := sha256.Sum256([]byte(key))
	dir := filepath.Join(base, "apogee-test", fmt.Sprintf("%s-%x", kind, sum[:6]))
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", fmt.Errorf("create the cache directory: %w", err)
	}
	return dir, nil
}

// replaceFile has write produce a draft, then moves it to path in one step:
// test packages run side by side and share the cache.
func replaceFile(path string, write func(draft string) error) error {
	drafts, err := os.MkdirTemp(filepath.Dir(path), "draft")
	if err != nil {
		return fmt.Errorf("draft %s: %w", path, err)
	}
	defer func() { _ = os.RemoveAll(drafts) }()
	draft := filepath.Join(drafts, filepath.Base(path))
	if err := write(draft); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// run runs a tool in dir to its end and returns its trimmed standard output.
func run(ctx context.Context, dir, tool string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}
