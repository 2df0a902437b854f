//go:build servers

package main

import (
	"testing"

	"github.com/apogeemq/apogee/examples/internal/demotest"
	"github.com/apogeemq/apogee/internal/testservers"
)

func TestCrashWithSharedStores(t *testing.T) {
	redis, _ := testservers.Redis(t)
	mariaDB, _ := testservers.MariaDB(t)
	s := servers{Redis: redis.Address, MySQL: mariaDB.DSN("interpolateParams=true")}
	demotest.OnRealTime(t, s.crash, crashWithoutServers+`Redis            before the claim            500       200         200           0     0
Redis            after the claim             500       200         200           0     0
Redis            after the effect            500       200         200           1     0
Redis            after the confirmation      500       201         201           0     0
Redis            after the batch             500       500         500           0     0
Redis            after the offset commit     500       500           0           0     0
MySQL            before the claim            500       200         200           0     0
MySQL            after the claim             500       200         200           0     0
MySQL            after the effect            500       200         200           1     0
MySQL            after the confirmation      500       201         201           0     0
MySQL            after the batch             500       500         500           0     0
MySQL            after the offset commit     500       500           0           0     0
SQL transaction  before the claim            500       200         200           0     0
SQL transaction  after the claim             500       200         200           0     0
SQL transaction  after the effect            500       200         200           0     0
SQL transaction  after the confirmation      500       201         201           0     0
SQL transaction  after the batch             500       500         500           0     0
SQL transaction  after the offset commit     500       500           0           0     0
`)
}
