package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTallyCountsRepeatsAndLosses(t *testing.T) {
	tally := newTally()
	tally.handled(0) // A handler may be quicker than the reply to the send.
	for n := range 4 {
		tally.acknowledged(n)
	}
	for _, n := range []int{1, 1, 1, 3} {
		tally.handled(n)
	}
	sent, repeats, missing := tally.counts()
	require.Equal(t, []int{4, 2, 1}, []int{sent, repeats, missing})
}
