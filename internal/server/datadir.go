package server

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/store"
)

func lockDataDir(fsys env.FS, dir string) (io.Closer, error) {
	lock, err := fsys.Lock(filepath.Join(dir, "lock"))
	if errors.Is(err, env.ErrLocked) {
		return nil, fmt.Errorf("the data directory %s is %w; stop that one, or name another directory", dir, err)
	}
	return lock, err
}

// Report is what Check found.
type Report = store.Report

// Check verifies the data of a stopped broker, and changes none of it.
func Check(fsys env.FS, dir string) (Report, error) {
	if cluster.IsUnfinished(store.Site{FS: fsys, Dir: dir}) {
		return Report{}, fmt.Errorf("%s holds no whole copy yet: it is waiting for its group, or is a backup that was not finished", dir)
	}
	if !store.Exists(fsys, dir) {
		return Report{}, fmt.Errorf("%s holds no broker's data; name the directory that was given as --data-dir", dir)
	}
	lock, err := lockDataDir(fsys, dir)
	if err != nil {
		return Report{}, err
	}
	defer lock.Close()
	return store.Check(fsys, dir)
}
