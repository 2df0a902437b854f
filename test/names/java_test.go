//go:build java

package names

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

func TestJavaClientKeepsOrderWhileANameServerAndAMasterDie(t *testing.T) {
	surviveANameServerAndAMaster(t, harness.Java4.Driver)
}

// This takes its 45 s because stock clients do.
func TestStockClientsKeepOrderThroughAResizeAndADrain(t *testing.T) {
	t.Parallel()
	for name, run := range map[string]struct {
		client          stockClient
		command, result string
	}{
		"go":   {harness.GoDriver, "broker drain broker-b", "broker-b is drained"},
		"java": {harness.Java5.Driver, "topic resize orders --queues 3", "now has the queues broker-a:3;broker-b:3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startTwoMasters(t, run.client)
			producer := c.producer()
			require.Empty(t, c.advance(producer))
			c.check()

			resized := make(chan string, 1)
			go func() {
				output, _ := c.apogee(append(strings.Fields(run.command), "--yes", "--server", c.a.HTTP)...)
				resized <- output
			}()
			refused := 0
			for len(resized) == 0 {
				refused += len(c.advance(producer))
				time.Sleep(250 * time.Millisecond)
			}
			require.Contains(t, <-resized, run.result)
			if strings.Contains(run.command, "drain") {
				c.b.Kill()
			}
			require.Positive(t, refused)
			for range 5 {
				require.Empty(t, c.advance(producer))
			}
			c.check()
		})
	}
}

func TestJava4ReadsFromASlaveWhoseMasterIsDown(t *testing.T) { readFromASlave(t, harness.Java4.Driver) }

func TestJava5ReadsFromASlaveWhoseMasterIsDown(t *testing.T) { readFromASlave(t, harness.Java5.Driver) }

// Apache's Go client cannot do this, as it asks only a master for offsets.
func readFromASlave(t *testing.T, client stockClient) {
	s, seen := slaveAlone(t, client), map[string]bool{}
	s.receive(s.consumer("readers", "news", false), func(d driver.Delivery) { seen[d.Message.Body] = true }, func() bool { return len(seen) == backlog })
}
