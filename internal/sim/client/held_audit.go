package client

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/sim/history"
)

const (
	drainPause = 5 * time.Second
	checkEvery = 30 * time.Second
	// DrainTime lets a transaction be checked, and then wait out its delay.
	DrainTime = checkEvery + longestAfterCommit + 2*drainPause
)

// Drain prepares for CheckHeld. For a while it reads all that is delivered and
// answers every check-back, and then it reads once more from the start.
func (t Target) Drain(rng *rand.Rand, duration time.Duration) error {
	h, err := t.newHolder(rng)
	if err != nil {
		return err
	}
	defer h.client.Close()
	if _, err := h.do(producerHeartbeat()); err != nil {
		return err
	}
	for ; duration > 0; duration -= drainPause {
		if err := h.readOn(); err != nil {
			return err
		}
		if err := h.answerChecks(); err != nil {
			return err
		}
		time.Sleep(drainPause)
	}
	clear(h.next)
	return h.readOn()
}

// ProveQuotaFree deals with the dead letters, and then shows that the broker holds
// a message of the quota's size, and not one byte more. It ends the history.
func (t Target) ProveQuotaFree(quota int64) error {
	c, err := t.Connect()
	if err != nil {
		return err
	}
	defer c.Close()
	dead, err := c.Do(Pull(deadQueue, 0, PullOptions{}))
	if err == nil && dead.Max > 0 {
		err = t.MustAccept(Commit(deadQueue, dead.Max))
	}
	if err != nil {
		return err
	}
	over, err := c.Do(t.timerOfSize(quota + 1))
	if err != nil {
		return err
	}
	if over.Outcome != history.Refused || !strings.Contains(over.Remark, "--max-held") {
		return fmt.Errorf("a timer over the quota got %+v", over)
	}
	return t.MustAccept(t.timerOfSize(quota))
}
