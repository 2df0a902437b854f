package clients

import (
	"context"
	"os/exec"
	"sync"
	"testing"

	"github.com/apogeemq/apogee/test/harness"
)

// feature is a set of abilities that not every client has.
type feature uint

const (
	batches feature = 1 << iota
	delayLevels
	receipts // It reveals a message's queue, offset and offset id.
	startPositions
	pullConsumer
	litePullSubscriptions
	vipChannel
	binaryHeaders
	topicAdmin
	groupAdmin
	messageQueries
	recalls
	retrySchedules
	requests
	instanceNames      // Its user can choose the client id.
	timedTransactions  // Java 5 refuses to send them.
	checksFilters      // A consumer asks the broker at its start whether its SQL is valid.
	noticesDisconnects // It fails the requests of a closed connection, without waiting for their timeout.
)

// stockClient is one client library.
type stockClient struct {
	name     string
	features feature
	build    func(ctx context.Context, dir string) (*exec.Cmd, error)
	built    *exec.Cmd // Runs its driver.
}

// scenario is one promise, checked for every client that has the features it needs.
type scenario struct {
	name  string
	play  func(*stage)
	needs feature
	flags []string // Of apogee serve.
	alone bool     // It measures time or starts a JVM, so it runs after the others.
}

// sideBySide is how many scenarios run at once. They mostly wait for the
// clients' timers, so the one per core of t.Parallel would be slow.
const sideBySide = 5

func (c stockClient) has(features feature) bool { return c.features&features == features }

// playAll gives each scenario a broker of its own.
func (c stockClient) playAll(t *testing.T) {
	c = c.withDriver(t)
	process := c.startDriver(t)
	play := func(sc scenario) {
		if c.has(sc.needs) {
			t.Run(sc.name, func(t *testing.T) {
				sc.play(c.newStage(t, process, harness.Serve(t, harness.ApogeeConfig{Flags: sc.flags})))
			})
		}
	}

	var playing sync.WaitGroup
	slots := make(chan struct{}, sideBySide)
	for _, sc := range scenarios {
		if !sc.alone {
			slots <- struct{}{}
			playing.Go(func() {
				defer func() { <-slots }()
				play(sc)
			})
		}
	}
	playing.Wait()
	for _, sc := range scenarios {
		if sc.alone {
			play(sc)
		}
	}
}
