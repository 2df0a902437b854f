package server

import (
	"github.com/apogeemq/apogee/internal/env"
)

// unsyncedFS spares the disk from making durable what will be thrown away.
type unsyncedFS struct{ env.FS }

type unsyncedFile struct{ env.File }

func (u unsyncedFS) Create(name string) (env.File, error) { return unsynced(u.FS.Create(name)) }

func (u unsyncedFS) Edit(name string) (env.File, error) { return unsynced(u.FS.Edit(name)) }

func (unsyncedFS) SyncDir(string) error { return nil }

func (unsyncedFile) Sync() error { return nil }

func (f unsyncedFile) WriteDirect(p []byte, offset int64) (int, error) { return f.WriteAt(p, offset) }

func unsynced(file env.File, err error) (env.File, error) {
	if err != nil {
		return nil, err
	}
	return unsyncedFile{file}, nil
}
