// Package demotest checks what an example prints.
package demotest

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/examples/internal/demo"
)

// OnFakeTime runs an example against a broker in memory.
func OnFakeTime(t *testing.T, example demo.Example, want string) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		broker := apogeetest.StartInMemory(t)
		log := slog.New(slog.NewTextHandler(t.Output(), nil))
		check(t, 2*time.Hour, want, func(ctx context.Context, out *strings.Builder) error {
			return example(ctx, demo.New(broker.NameServer(), out, client.WithDialer(broker.Dial), client.WithLogger(log)))
		})
	})
}

// OnRealTime runs an example as its command does when no broker is named.
func OnRealTime(t *testing.T, example demo.Example, want string) {
	t.Parallel()
	check(t, 5*time.Minute, want, func(ctx context.Context, out *strings.Builder) error { return demo.Run(ctx, example, "", out) })
}

func check(t *testing.T, patience time.Duration, want string, run func(context.Context, *strings.Builder) error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var out strings.Builder
	err := run(ctx, &out)
	t.Logf("it printed:\n%s", &out)
	if err != nil {
		t.Fatal(err)
	}
	if want = strings.TrimPrefix(want, "\n"); out.String() != want {
		t.Fatalf("want:\n%s", want)
	}
}
