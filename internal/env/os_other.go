//go:build !linux

package env

func (f osFile) Allocate(offset, size int64) error { return WriteZeros(f, offset, size) }

func (f osFile) WriteDirect(pages []byte, offset int64) (int, error) { return f.WriteAt(pages, offset) }
