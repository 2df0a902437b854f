package broker

import (
	"errors"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/rebalance"
	"github.com/apogeemq/apogee/internal/store"
)

func TestDeposedLeaderForgetsKafkaGroupsAndTellsWhoWaits(t *testing.T) {
	b := newAccessBroker(t)
	apply := applier(t, b)
	var answer error
	b.Coordinator().Join("billing", rebalance.Join{ProtocolType: rebalance.Consumers, Terms: rebalance.Terms{
		SessionTimeout: time.Minute, RebalanceTimeout: time.Minute, Protocols: []rebalance.Protocol{{Name: "range"}},
	}}, func(_ rebalance.Joined, err error) { answer = err })
	if err := apply(nil, answer); err != nil || b.MemberCount("billing") != 1 {
		t.Fatalf("the leader has %d members after a join (%v), want 1", b.MemberCount("billing"), err)
	}

	b.store.Follow(store.ErrLeadLost)
	if online := b.OnlineGroups(); len(online) > 0 || b.MemberCount("billing") > 0 {
		t.Errorf("a follower still has the groups %v", online)
	}
	if !errors.Is(answer, ErrUnavailable) {
		t.Errorf("the member that waits is told %v, want %v", answer, ErrUnavailable)
	}
}
