// Package filecache keeps a bounded number of numbered files open.
package filecache

import (
	"io"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Cache opens files on demand and closes the least recently used, each once its
// last user is done. It is safe for concurrent use.
type Cache[F io.Closer] struct {
	open func(number uint64) (F, error)

	mu    sync.Mutex
	files *simplelru.LRU[uint64, *Handle[F]]
}

// Handle is an open file, valid until Release.
type Handle[F io.Closer] struct {
	File  F
	cache *Cache[F]
	users int // The cache is one of them.
}

// New returns a cache of at most size idle files, which must be positive.
func New[F io.Closer](size int, open func(number uint64) (F, error)) *Cache[F] {
	files, err := simplelru.NewLRU(size, func(_ uint64, h *Handle[F]) { h.drop() })
	if err != nil {
		panic(err)
	}
	return &Cache[F]{open: open, files: files}
}

// Get returns the numbered file.
func (c *Cache[F]) Get(number uint64) (*Handle[F], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	h, ok := c.files.Get(number)
	if !ok {
		file, err := c.open(number)
		if err != nil {
			return nil, err
		}
		h = &Handle[F]{File: file, cache: c, users: 1}
		c.files.Add(number, h)
	}
	h.users++
	return h, nil
}

// Forget makes the next Get open the file anew.
func (c *Cache[F]) Forget(number uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files.Remove(number)
}

// Close forgets every file.
func (c *Cache[F]) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files.Purge()
}

// Release ends the caller's use of the file.
func (h *Handle[F]) Release() {
	h.cache.mu.Lock()
	defer h.cache.mu.Unlock()
	h.drop()
}

func (h *Handle[F]) drop() {
	if h.users--; h.users == 0 {
		// Closing can wait for the disk, if the file is large and deleted.
		go h.File.Close()
	}
}
