//go:build !linux

package env

func (f osFile) Allocate(offset, size int64) error { return WriteZeros(f, offset, size) }

func (f osFile) WriteUncached(p []byte, offset int64) (int, error) { return f.WriteAt(p, offset) }
