package env

// SlowMutex is a lock that may be held while the disk is waited for. Unlike with
// sync.Mutex, fake time goes on while somebody waits for it.
type SlowMutex chan struct{}

// NewSlowMutex returns an unlocked one.
func NewSlowMutex() SlowMutex { return make(SlowMutex, 1) }

// Lock implements sync.Locker.
func (m SlowMutex) Lock() { m <- struct{}{} }

// Unlock implements sync.Locker.
func (m SlowMutex) Unlock() { <-m }
