package client_test

import (
	"errors"
	"testing"

	"github.com/apogeemq/apogee/client"
)

var fourQueues = client.Route{Queues: []client.Queue{{ID: 0}, {ID: 1}, {ID: 2}, {ID: 3}}}

func TestNumericKeysGoWhereJavaSendsThem(t *testing.T) {
	const refused = -1
	for _, c := range []struct {
		selector client.Selector
		key      string
		want     int
	}{
		{client.HashInteger, "6", 2}, {client.HashInteger, "-7", 3}, {client.HashInteger, "4294967296", refused},
		{client.HashLong, "-7", 2}, {client.HashLong, "4294967296", 1}, {client.HashLong, "seven", refused},
	} {
		q, err := c.selector(&client.Message{OrderingKey: c.key}, fourQueues)
		if errors.Is(err, client.ErrInvalid) {
			q.ID, err = refused, nil
		}
		if q.ID != c.want || err != nil {
			t.Errorf("key %s: got queue %d and error %v, want %d", c.key, q.ID, err, c.want)
		}
	}
}

func TestRandomReachesEveryQueue(t *testing.T) {
	seen := map[client.Queue]bool{}
	for range 1000 {
		q, err := client.Random(nil, fourQueues)
		if seen[q] = true; err != nil {
			t.Fatal(err)
		}
	}
	if len(seen) != len(fourQueues.Queues) {
		t.Fatalf("it chose only %v", seen)
	}
}
