package door

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

const recheckEvery = time.Second

// watched is a value made from files. It looks at them again when it is used, so it
// needs no signal and no goroutine, and it follows a link that is swapped.
type watched[T any] struct {
	paths []string
	parse func(contents [][]byte) (T, error)
	log   *slog.Logger

	mu       sync.Mutex
	value    T
	contents [][]byte
	checked  time.Time
	trouble  string
}

func watch[T any](log *slog.Logger, parse func([][]byte) (T, error), paths ...string) (*watched[T], error) {
	w := &watched[T]{paths: paths, parse: parse, log: log}
	_, err := w.read()
	return w, err
}

// get keeps the last good value, since a certificate and its key are not replaced at one instant.
func (w *watched[T]) get() T {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.checked) < recheckEvery {
		return w.value
	}
	changed, err := w.read()
	switch {
	case changed:
		w.log.Info("read changed files again", "files", w.paths)
		w.trouble = ""
	case err != nil && err.Error() != w.trouble:
		w.log.Error("keeping what these files held before", "error", err)
		w.trouble = err.Error()
	}
	return w.value
}

func (w *watched[T]) read() (changed bool, err error) {
	w.checked = time.Now()
	contents := make([][]byte, len(w.paths))
	for i, path := range w.paths {
		if contents[i], err = os.ReadFile(path); err != nil {
			return false, err
		}
	}
	if slices.EqualFunc(contents, w.contents, bytes.Equal) {
		return false, nil
	}
	value, err := w.parse(contents)
	if err != nil {
		return false, fmt.Errorf("%s: %w", strings.Join(w.paths, " and "), err)
	}
	w.value, w.contents = value, contents
	return true, nil
}
