package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/importer"
)

const (
	importedSettings = "apogee.yaml"
	importedAccounts = "accounts.json"
	// maxImportSize has room for thousands of accounts.
	maxImportSize = 8 << 20
)

type importFilesCommand struct {
	Conf string   `arg:"" name:"broker.conf" help:"The settings of a RocketMQ broker."`
	ACLs []string `arg:"" name:"plain_acl.yml" optional:"" help:"Its ACL files, those under conf/acl too."`
	Out  string   `default:"." placeholder:"DIR" help:"Where to write apogee.yaml and accounts.json, which must not exist (${default})."`
}

func (c *importFilesCommand) Run(out *streams) error {
	var files []importer.File
	for _, name := range append([]string{c.Conf}, c.ACLs...) {
		text, err := readImported(name)
		if err != nil {
			return err
		}
		files = append(files, importer.File{Name: name, Text: text})
	}
	result, err := importer.Convert(files[0], files[1:]...)
	if err != nil {
		return err
	}
	if err := c.write(result); err != nil {
		return err
	}
	return errors.Join(printTables(out.stdout, describeImport(result)...), c.printNextSteps(out.stdout, result))
}

// readImported makes do with a comment in another encoding, as RocketMQ does.
func readImported(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxImportSize+1))
	if len(text) > maxImportSize {
		return nil, fmt.Errorf("%s has more than %d MiB, which is the limit; split it", name, maxImportSize>>20)
	}
	if err == nil && len(text) == 0 {
		return nil, fmt.Errorf("%s is empty; name the file that RocketMQ uses", name)
	}
	return text, err
}

// write leaves both files or neither, since the settings alone would make an open broker.
func (c *importFilesCommand) write(result *importer.Result) error {
	settings, err := yaml.Marshal(result.Settings)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.Out, 0o700); err != nil {
		return err
	}
	if err := createPrivate(c.path(importedSettings), settings); err != nil || len(result.Accounts) == 0 {
		return err
	}
	accounts, err := json.MarshalIndent(auth.File{Version: auth.FileVersion, Accounts: result.Accounts}, "", "  ")
	if err == nil {
		err = createPrivate(c.path(importedAccounts), append(accounts, '\n'))
	}
	if err != nil {
		return errors.Join(err, os.Remove(c.path(importedSettings)))
	}
	return nil
}

func (c *importFilesCommand) path(name string) string { return filepath.Join(c.Out, name) }

func createPrivate(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; move it away, or give another directory with --out", path)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func describeImport(result *importer.Result) []*table {
	settings, accounts, omissions := newTable("SETTING", "VALUE"), newTable("ACCOUNT", "ROLE", "RULES", "ACCESS KEY OR UNSIGNED FROM"), newTable("NOT CARRIED OVER", "FILE", "WHY")
	for _, name := range slices.Sorted(maps.Keys(result.Settings)) {
		settings.add(name, result.Settings[name])
	}
	for _, a := range result.Accounts {
		var ways []string
		for _, key := range a.Keys {
			ways = append(ways, key.ID)
		}
		for _, from := range a.Unsigned {
			ways = append(ways, from.String())
		}
		accounts.add(a.Name, a.Role, len(a.Rules), ways)
	}
	for _, o := range result.Omissions {
		omissions.add(o.What, filepath.Base(o.File), o.Reason)
	}
	return slices.DeleteFunc([]*table{settings, accounts, omissions}, func(t *table) bool { return len(t.rows) == 1 })
}

func (c *importFilesCommand) printNextSteps(w io.Writer, result *importer.Result) error {
	hasOperator := slices.ContainsFunc(result.Accounts, func(a auth.Account) bool { return a.Role == auth.RoleOperator })
	steps := []string{"", "Next:"}
	if !hasOperator && (result.BeyondLoopback || len(result.Accounts) > 0) {
		steps = append(steps, "  apogee account init --data-dir apogee-data")
	}
	if len(result.Accounts) > 0 {
		steps = append(steps, fmt.Sprintf("  apogee account apply %s --data-dir apogee-data", c.path(importedAccounts)))
	}
	for _, step := range append(steps, "  apogee serve --config "+c.path(importedSettings)) {
		if err := printLine(w, "%s", step); err != nil {
			return err
		}
	}
	return nil
}
