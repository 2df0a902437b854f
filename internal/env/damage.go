package env

import (
	"errors"
	"fmt"
)

// Damage reports stored bytes that are not what was written.
type Damage struct {
	File   string
	Offset int64
	Reason string
	// ReadErr is set if the bytes could not be read at all, which may pass.
	ReadErr error
}

// Damaged returns a *Damage.
func Damaged(file string, offset int64, format string, args ...any) error {
	return &Damage{File: file, Offset: offset, Reason: fmt.Sprintf(format, args...)}
}

// Unreadable returns the *Damage of a failed read.
func Unreadable(file string, offset int64, err error) error {
	return &Damage{File: file, Offset: offset, Reason: err.Error(), ReadErr: err}
}

// IsPermanent reports whether err is damage that another read would find again.
func IsPermanent(err error) bool {
	damage, ok := errors.AsType[*Damage](err)
	return ok && damage.ReadErr == nil
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d: %s", d.File, d.Offset, d.Reason)
}

// CheckVersion refuses a file in a format that this release does not know.
func CheckVersion(file string, found, known uint32) error {
	if found != known {
		return fmt.Errorf("%s has format version %d and this release reads version %d; run the release that wrote it, or a later one", file, found, known)
	}
	return nil
}
