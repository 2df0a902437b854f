package apogeetest_test

import (
	"testing"

	"github.com/apogeemq/apogee/apogeetest"
)

// BenchmarkStart runs until the first change is applied, so no work hides behind Start's return.
func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		broker := apogeetest.Start(b)
		broker.CreateTopic("orders", 4)
		b.StopTimer()
		broker.Stop()
		b.StartTimer()
	}
}
