//go:build !linux

package env

func (f osFile) Allocate(offset, size int64) error { return WriteZeros(f, offset, size) }
