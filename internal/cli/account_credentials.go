package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/env"
)

// The variables that hold credentials, which are also the lines of a file of them.
// There are no flags for them, since anyone on a machine can read a process's arguments.
const (
	accessKeyVariable = "APOGEE_ACCESS_KEY"
	secretKeyVariable = "APOGEE_SECRET_KEY"
)

// credentialFlags say whose key a command signs with.
type credentialFlags struct {
	Credentials string `env:"APOGEE_CREDENTIALS" placeholder:"FILE" help:"A file with an access key and its secret. Without it, APOGEE_ACCESS_KEY and APOGEE_SECRET_KEY count, or the file that 'apogee account init' wrote."`
}

// key returns nil if there are no credentials.
func (f *credentialFlags) key() (*auth.Key, error) {
	if id, secret := os.Getenv(accessKeyVariable), os.Getenv(secretKeyVariable); f.Credentials == "" && id+secret != "" {
		return wholeKey("the environment", id, secret)
	}
	path := f.credentialsPath()
	content, err := os.ReadFile(path)
	// A user without a home, or without that file, has no credentials.
	if f.Credentials == "" && (path == "" || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the credentials: %w", err)
	}
	values := map[string]string{}
	for line := range strings.Lines(string(content)) {
		name, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "=")
		values[name] = value
	}
	return wholeKey(path, values[accessKeyVariable], values[secretKeyVariable])
}

func wholeKey(source, id, secret string) (*auth.Key, error) {
	if id == "" || secret == "" {
		return nil, fmt.Errorf("%s must have both %s=… and %s=…", source, accessKeyVariable, secretKeyVariable)
	}
	return &auth.Key{ID: id, Secret: auth.Secret(secret)}, nil
}

func (f *credentialFlags) credentialsPath() string {
	if dir, err := os.UserConfigDir(); f.Credentials == "" && err == nil {
		return filepath.Join(dir, "apogee", "credentials")
	}
	return f.Credentials
}

func (f *credentialFlags) saveKey(key auth.Key) error {
	path := f.credentialsPath()
	if path == "" {
		return errors.New("this user has no home directory")
	}
	if err := env.EnsureDir(env.OS{}, filepath.Dir(path)); err != nil {
		return err
	}
	return env.WriteFile(env.OS{}, path, []byte(credentialLines(key)))
}

func credentialLines(key auth.Key) string {
	return fmt.Sprintf("%s=%s\n%s=%s\n", accessKeyVariable, key.ID, secretKeyVariable, string(key.Secret))
}

// printKey is the one time that a secret is shown. Standard output gets only the key, so it can go to a file.
func (f *serverFlags) printKey(out *streams, account string, key auth.Key) error {
	if f.JSON {
		return printJSON(out.stdout, map[string]string{"account": account, "accessKey": key.ID, "secretKey": string(key.Secret)})
	}
	fmt.Fprintln(out.stderr, "Keep this secret now. It is not shown again.")
	_, err := fmt.Fprint(out.stdout, credentialLines(key))
	return err
}
