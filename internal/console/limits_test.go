package console

import (
	"context"
	"fmt"
	"log/slog"
	"testing"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/auth"
)

func TestSubAccountsCannotEndTheSessionsOfOthers(t *testing.T) {
	var s sessions
	operator := s.begin("admin", auth.Key{ID: "admin"})
	for n := range maxSessions {
		s.begin(fmt.Sprint("shop:", n), auth.Key{ID: fmt.Sprint(n)})
	}
	if s.key(operator) == nil {
		t.Error("the operator is signed out")
	}
}

func TestSubAccountsCannotKeepOthersFromBeginningAJob(t *testing.T) {
	c := New(Config{Log: slog.New(slog.DiscardHandler)})
	defer c.Close()
	begin := func(account string) error {
		v := &visit{console: c, ctx: t.Context(), Self: admin.Self{Name: account}}
		return v.begin(named(account), func(ctx context.Context, _ func(func(*job))) error {
			<-ctx.Done()
			return ctx.Err()
		})
	}
	for n := range maxJobs {
		if err := begin(fmt.Sprint("shop:", n)); (err == nil) != (n < maxJobsOfAnOwner) {
			t.Fatalf("job %d: %v", n, err)
		}
	}
	if err := begin("admin"); err != nil {
		t.Error(err)
	}
}
