package grpcapi

import "testing"

func TestSmallAmountsAreBoundedAndShared(t *testing.T) {
	s := newServer(Config{})
	noisy, quiet := &call{server: s, tenant: "noisy"}, &call{server: s, tenant: "quiet"}
	var queues [8]tab
	fill := func(queues []tab) (taken int) {
		for i := range queues {
			for queues[i].take(noisy, 64<<10) {
				taken += 64 << 10
			}
		}
		return taken
	}
	first := fill(queues[:])
	if first <= maxSmallOnTab || first >= maxSmallBytes {
		t.Fatalf("one tenant has taken %d bytes", first)
	}
	if err := quiet.occupy(100); err != nil || quiet.occupied != 100 {
		t.Errorf("another's small request counts as %d bytes: %v", quiet.occupied, err)
	}
	for i := range queues {
		queues[i].close()
		queues[i].give(noisy, 64<<10) // Too late to count again.
	}
	if again := fill(make([]tab, len(queues))); again != first {
		t.Errorf("it takes %d bytes after giving back %d", again, first)
	}
}
