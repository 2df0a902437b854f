package env

import "fmt"

// Damage reports stored bytes that are not what was written.
type Damage struct {
	File   string
	Offset int64
	Reason string
}

// Damaged returns a *Damage.
func Damaged(file string, offset int64, format string, args ...any) error {
	return &Damage{File: file, Offset: offset, Reason: fmt.Sprintf(format, args...)}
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
