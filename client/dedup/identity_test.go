package dedup_test

import (
	"testing"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/client/dedup"
)

func TestWhatMakesTwoMessagesTheSame(t *testing.T) {
	type change = func(*client.Delivery)
	base := func() *client.Delivery {
		m := order("1")
		m.Keys = []string{"a", "b"}
		return m
	}
	changes := map[string]change{
		"id":       func(m *client.Delivery) { m.ID = "2" },
		"body":     func(m *client.Delivery) { m.Body = []byte("shipped") },
		"keys":     func(m *client.Delivery) { m.Keys = []string{"ab"} },
		"topic":    func(m *client.Delivery) { m.Topic = "refunds" },
		"delivery": func(m *client.Delivery) { m.Retries, m.Offset, m.Keys = 1, 9, []string{"b", "a"} },
	}
	for name, c := range map[string]struct {
		by      dedup.Identity
		matters map[string]bool
	}{
		"id":               {nil, map[string]bool{"id": true, "body": true}},
		"body":             {dedup.ByBody, map[string]bool{"body": true}},
		"keys":             {dedup.ByKeys, map[string]bool{"keys": true}},
		"missing property": {dedup.ByProperty("absent"), map[string]bool{"id": true, "body": true}},
	} {
		g := guard(t, "billing", dedup.Config{By: c.by})
		for what, change := range changes {
			changed := base()
			change(changed)
			equal(t, "by "+name+", another "+what+" matters", g.Key(changed) != g.Key(base()), c.matters[what] || what == "topic")
		}
	}
}

func TestGroupsShareKeysOnlyThroughAScope(t *testing.T) {
	key := func(group, scope string) dedup.Key {
		return guard(t, group, dedup.Config{Scope: scope}).Key(order("1"))
	}
	equal(t, "two groups share", key("billing", "") == key("shipping", ""), false)
	equal(t, "one scope shares", key("billing", "") == key("billing-v2", "billing"), true)
}
