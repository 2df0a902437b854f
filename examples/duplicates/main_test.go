package main

import (
	"testing"
	"time"

	"github.com/apogeemq/apogee/examples/internal/demotest"
)

func TestMain(m *testing.M) {
	becomeMemberIfAsked()
	m.Run()
}

func TestAutoCommitMovesTheOffsetBy40Every40Seconds(t *testing.T) {
	demotest.OnFakeTime(t, scale(time.Second).autoCommit, `
poll at  finished  committed
    0 s         0          0
   20 s        20          0
   40 s        40         40
   60 s        60         40
   80 s        80         80
  100 s       100         80
  120 s       120        120
`)
}

func TestSlowBatchRepeatsUntilCured(t *testing.T) {
	demotest.OnFakeTime(t, scale(time.Second).slowPoll, `
as it is:
  records 1 to 11 took 330 s; the member has left, and its commit fails
  records 1 to 11 took 330 s; the member has left, and its commit fails
  records 1 to 11 took 330 s; the member has left, and its commit fails
  no further after 33 calls of the handler
fewer records a poll:
  records 1 to 6 took 180 s; committed
  records 7 to 11 took 150 s; committed
  done after 11 calls of the handler
parallel handling:
  records 1 to 11 took 90 s; committed
  done after 11 calls of the handler
a longer limit:
  records 1 to 11 took 330 s; committed
  done after 11 calls of the handler
dedup:
  records 1 to 11 took 330 s; the member has left, and its commit fails
  records 1 to 11 took 0 s; committed
  done after 11 calls of the handler
`)
}

const crashWithoutServers = `
dedup            killed                   polled  finished  seen again  done twice  lost
none             before the claim            500       200         200         200     0
memory           before the claim            500       200         200         200     0
`

func TestCrashRepeatsWhatWasFinished(t *testing.T) {
	demotest.OnRealTime(t, new(servers).crash, crashWithoutServers)
}
