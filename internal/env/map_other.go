//go:build !unix

package env

// Map implements FS with plain reads: Windows cannot map a file past its end.
func (o OS) Map(name string, _ int64) (Reader, error) { return o.Open(name) }
