package cli_test

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/cli"
)

const (
	importedConf = "brokerName=broker-b\r\nbrokerClusterName=007\nbrokerIP1=mq.example\nlistenPort=20911\nnamesrvAddr=a:9876;b:9876\nregionId=east\n" +
		"autoCreateTopicEnable=false\nfileReservedTime=48\nmessageDelayLevel=1s 1d\nflushDiskType=ASYNC_FLUSH\n# Not UTF-8: \xd6\xd0\n"
	importedACL = "globalWhiteRemoteAddresses: [10.0.0.*]\naccounts:\n- {accessKey: shop-key, secretKey: 密码hunter2, topicPerms: [orders=PUB]}\n"
)

// importInto returns the exit code, and all that was printed.
func importInto(t *testing.T, dir string) (int, string) {
	acl, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(importedACL)
	if err != nil {
		t.Fatal(err)
	}
	args := []string{"import", "--out", dir}
	for _, text := range []string{importedConf, acl} {
		args = append(args, filepath.Join(t.TempDir(), "input"))
		if err := os.WriteFile(args[len(args)-1], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var printed bytes.Buffer
	return cli.Run(t.Context(), args, nil, &printed, &printed), printed.String()
}

func TestImportWritesPrivateFilesThatServeReads(t *testing.T) {
	dir, r := filepath.Join(t.TempDir(), "new"), &rig{T: t}
	code, printed := importInto(t, dir)
	if code != 0 || strings.Contains(printed, "hunter2") {
		t.Fatalf("exit code %d:\n%s", code, printed)
	}
	r.has(printed, "white-list main 1 10.0.0.0/24", "flushDiskType input Apogee syncs every message", "apogee account init", "apogee account apply")
	for _, name := range []string{"apogee.yaml", "accounts.json"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	content, _ := os.ReadFile(filepath.Join(dir, "accounts.json"))
	if accounts, err := auth.ParseFile(content); err != nil || len(accounts) != 2 || accounts[0].Keys[0].Secret != "密码hunter2" {
		t.Errorf("the accounts are %v: %v", accounts, err)
	}

	var settings bytes.Buffer
	if cli.Run(t.Context(), []string{"serve", "--config", filepath.Join(dir, "apogee.yaml"), "--show-settings"}, nil, &settings, &settings) != 0 {
		t.Fatal(&settings)
	}
	r.has(settings.String(), "broker-b", "007", "mq.example", "20911", "b:9876", "east", "auto-create: false", "48h", "1s 1d")
}

func TestImportOverwritesNothingAndLeavesNoHalf(t *testing.T) {
	dir := t.TempDir()
	accounts := filepath.Join(dir, "accounts.json")
	if err := os.WriteFile(accounts, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	code, printed := importInto(t, dir)
	files, _ := os.ReadDir(dir)
	if content, _ := os.ReadFile(accounts); code != 1 || !strings.Contains(printed, "exists already") || len(files) != 1 || string(content) != "mine" {
		t.Fatalf("exit code %d, files %v, accounts %q:\n%s", code, files, content, printed)
	}
}
