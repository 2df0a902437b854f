package remoting

import (
	"cmp"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
)

// retryPolicy is a group's retry schedule as RocketMQ 5 spells it, in milliseconds.
type retryPolicy struct {
	Type   string `json:"type"`
	Custom struct {
		Next []int64 `json:"next"`
	} `json:"customizedRetryPolicy"`
	Exponential struct {
		Initial    int64 `json:"initial"`
		Max        int64 `json:"max"`
		Multiplier int64 `json:"multiplier"`
	} `json:"exponentialRetryPolicy,omitzero"`
}

func spellRetries(delays []int64) (p retryPolicy) {
	if len(delays) > 0 {
		p.Type, p.Custom.Next = "CUSTOMIZED", delays
	}
	return p
}

func (p *retryPolicy) delays() (delays []int64) {
	if p.Type != "EXPONENTIAL" {
		// Tools send RocketMQ's delay levels when their user has given no schedule.
		isLevel := func(ms int64, level time.Duration) bool { return ms == level.Milliseconds() }
		if slices.EqualFunc(p.Custom.Next, broker.DefaultDelayLevels(), isLevel) {
			return nil
		}
		return p.Custom.Next
	}
	// RocketMQ's defaults are 5 s, doubling up to 2 h.
	e := p.Exponential
	delay, limit, factor := cmp.Or(e.Initial, 5000), cmp.Or(e.Max, 7_200_000), cmp.Or(e.Multiplier, 2)
	for factor > 1 && delay > 0 && delay < limit {
		delays = append(delays, delay)
		if delay > limit/factor {
			delay = limit
		} else {
			delay *= factor
		}
	}
	return append(delays, min(delay, limit))
}
