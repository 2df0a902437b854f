package wire_test

import (
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/wire"
)

func TestARecallHandleIsReadWithOrWithoutItsPadding(t *testing.T) {
	// "v1 orders broker-a 1800000000001 C0A8" in URL-safe Base64.
	const padded = "djEgb3JkZXJzIGJyb2tlci1hIDE4MDAwMDAwMDAwMDEgQzBBOA=="
	want := wire.RecallHandle{Topic: "orders", Broker: "broker-a", Due: 1_800_000_000_000, UniqueID: "C0A8"}
	if got := want.String(); got != padded {
		t.Errorf("the handle is %s, want %s", got, padded)
	}
	for _, text := range []string{padded, strings.TrimRight(padded, "=")} {
		if got, ok := wire.ParseRecallHandle(text); !ok || got != want {
			t.Errorf("%s is read as %+v (%t), want %+v", text, got, ok, want)
		}
	}
}
