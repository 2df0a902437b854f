package harness

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// PythonDriver installs the pinned packages of source/requirements.txt, and returns
// the command that runs source/driver.py with its logs under home.
func PythonDriver(ctx context.Context, source, home string) (*exec.Cmd, error) {
	packages, err := install(ctx, source, []string{"requirements.txt"},
		[]string{"python3", "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--only-binary", ":all:", "--target", ".", "-r", "requirements.txt"})
	cmd := exec.Command("python3", filepath.Join(source, "driver.py"))
	cmd.Env = append(cmd.Environ(), "PYTHONPATH="+packages, "HOME="+home, "no_grpc_proxy="+loopback)
	return cmd, err
}

// NodeDriver is PythonDriver for source/driver.ts and its locked packages.
func NodeDriver(ctx context.Context, source, home string) (*exec.Cmd, error) {
	built, err := install(ctx, source, []string{"package.json", "package-lock.json", "tsconfig.json", "driver.ts"},
		[]string{"npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"}, []string{"npm", "exec", "--no", "tsc"})
	cmd := exec.Command("node", filepath.Join(built, "driver.js"))
	cmd.Env = append(cmd.Environ(), "HOME="+home, "no_grpc_proxy="+loopback)
	return cmd, err
}

// install runs commands beside copies of some files, once on a machine for each
// content of those, and returns that directory.
func install(ctx context.Context, source string, files []string, commands ...[]string) (string, error) {
	contents := map[string][]byte{}
	for _, name := range files {
		content, err := os.ReadFile(filepath.Join(source, name))
		if err != nil {
			return "", err
		}
		contents[name] = content
	}
	cache, err := cacheDir("scripts", fmt.Sprint(contents, commands))
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "installed")
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	err = replaceFile(dir, func(draft string) error {
		err := os.Mkdir(draft, 0o750)
		for name, content := range contents {
			err = errors.Join(err, os.WriteFile(filepath.Join(draft, name), content, 0o600))
		}
		for _, command := range commands {
			if err == nil {
				_, err = run(ctx, draft, command[0], command[1:]...)
			}
		}
		return err
	})
	if errors.Is(err, fs.ErrExist) {
		err = nil // Another run was quicker.
	}
	return dir, err
}
