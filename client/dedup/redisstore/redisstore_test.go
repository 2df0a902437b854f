//go:build servers

package redisstore_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/client/dedup"
	"github.com/apogeemq/apogee/client/dedup/internal/storetest"
	"github.com/apogeemq/apogee/client/dedup/redisstore"
	"github.com/apogeemq/apogee/internal/testservers"
)

func TestStoreKeepsTheContract(t *testing.T) {
	t.Parallel()
	_, rdb := testservers.Redis(t)
	storetest.Run(t, redisstore.New(rdb, redisstore.Config{Prefix: "shop:"}))
	storetest.Forgets(t, redisstore.New(rdb, redisstore.Config{Prefix: "shop:", Window: 200 * time.Millisecond}))

	names, err := rdb.Keys(t.Context(), "*").Result()
	if err != nil || len(names) == 0 {
		t.Fatal("no keys:", err)
	}
	for _, name := range names {
		if name[:5] != "shop:" || rdb.TTL(t.Context(), name).Val() == -1 {
			t.Errorf("key %s lacks the prefix, or never expires", name)
		}
	}
}

func TestOutageHoldsConsumptionUp(t *testing.T) {
	t.Parallel()
	server, rdb := testservers.Redis(t)
	storetest.Outage(t, redisstore.New(rdb, redisstore.Config{}), server)
}

func TestServerThatHangsIsNotTakenForASlowHandler(t *testing.T) {
	t.Parallel()
	server, _ := testservers.Redis(t)
	patient := redis.NewClient(&redis.Options{Addr: server.Address, ReadTimeout: time.Hour})
	defer patient.Close()
	server.Freeze()
	storetest.Hangs(t, redisstore.New(patient, redisstore.Config{}), func(g *dedup.Guard) client.Handler { return g.Wrap(nil) })
}
