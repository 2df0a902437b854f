package client

import "fmt"

// takeBatch hands out up to limit messages, one queue's after another's. It needs f.mu.
func (f *feed) takeBatch(limit int) (messages []*Delivery, err error) {
	// The buffer counts bodies as they are stored, and they may inflate a thousandfold.
	bytes := 0
	hasRoom := func() bool { return len(messages) < limit && bytes < f.bufferBytes }
	for hasRoom() && err == nil {
		c := f.nextReady()
		if c == nil {
			break
		}
		t := new(task)
		c.begin(t)
		f.batch = append(f.batch, t)
		for hasRoom() && len(c.waiting) > 0 {
			var m *Delivery
			if m, err = f.decode(c, c.waiting[0]); err != nil {
				err = fmt.Errorf("%w; Seek to the next offset to skip it", err)
				break
			}
			messages, bytes = append(messages, m), bytes+len(m.Body)
			c.pop()
		}
		f.tookFrom(c)
	}
	if len(messages) > 0 {
		return messages, nil // A later poll meets the unreadable one again.
	}
	return nil, err
}

// finishBatch needs f.mu.
func (f *feed) finishBatch() {
	for _, t := range f.batch {
		t.cursor.finish(t)
	}
	f.batch = nil
}

// abandon gives up all queues without committing anything more.
func (f *feed) abandon() {
	f.mu.Lock()
	for _, c := range f.cursors {
		c.lost = true
	}
	f.mu.Unlock()
	f.stopAll()
}
