// Package importer converts a RocketMQ installation's broker.conf and plain_acl.yml
// into Apogee's settings and accounts.
//
// Where the two differ, it allows less, and says so. Nothing that it reports holds a secret.
package importer

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/apogeemq/apogee/internal/auth"
)

// File is one of RocketMQ's files, in UTF-8.
type File struct {
	Name string
	Text []byte
}

// Result is an installation in Apogee's terms.
type Result struct {
	// Settings are by the names of serve's flags.
	Settings map[string]any
	// BeyondLoopback says that the settings let other machines connect.
	BeyondLoopback bool
	Accounts       []auth.Account
	Omissions      []Omission
}

// Omission is something that was not carried over.
type Omission struct{ File, What, Reason string }

// Convert reads a broker.conf, and any number of ACL files.
func Convert(conf File, acls ...File) (*Result, error) {
	r := &Result{Settings: map[string]any{}}
	p, err := r.importSettings(conf)
	if err != nil {
		return nil, err
	}
	if err := r.importAccounts(acls, p); err != nil {
		return nil, err
	}
	switch closed := len(r.Accounts) > 0; {
	case p.wantsACL && !closed:
		return nil, fmt.Errorf("%s turns access control on, and a broker without accounts lets everyone in; name a plain_acl.yml with an account after it, "+
			"or remove aclEnable and make the first account with apogee account init", conf.Name)
	case !p.wantsACL && closed:
		r.leave(conf.Name, "aclEnable", "it was off, but accounts always count; clients that sign nothing are refused")
	case !p.createsGroups && !closed:
		r.leave(conf.Name, "autoCreateSubscriptionGroup", "without accounts any client may create a group; with them it takes the right to create")
	}
	return r, nil
}

func (r *Result) leave(file, what, reason string) {
	r.Omissions = append(r.Omissions, Omission{file, what, reason})
}

var lineNumber = regexp.MustCompile(`(?i)\bline (\d+):`)

// lineIn keeps only the place of a parser's error, whose text may quote a secret.
func lineIn(err error) string {
	if match := lineNumber.FindStringSubmatch(err.Error()); match != nil {
		return ", line " + match[1]
	}
	return ""
}

// fault is what is wrong with a line, in words that show no secret.
type fault struct {
	line int
	text string
}

func (f fault) Error() string { return fmt.Sprintf("line %d: %s", f.line, f.text) }

func inFile(name string, err error) error {
	if f, isOurs := errors.AsType[fault](err); isOurs {
		return fmt.Errorf("%s, %w", name, f)
	}
	return fmt.Errorf("%s%s: it is not YAML in the form of plain_acl.yml; indent with spaces, write each key once with a space after its colon, "+
		"and put quotes around a value that starts with a sign such as *", name, lineIn(err))
}
