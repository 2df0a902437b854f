package cli_test

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/cli"
)

func TestDemoPrintsCommandsThatWorkAndLeavesNothing(t *testing.T) {
	temporary := t.TempDir()
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, temporary)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	var printed output
	code := make(chan int, 1)
	go func() { code <- cli.Run(ctx, []string{"demo", "--free-ports"}, nil, &printed, &printed) }()
	r := &rig{T: t}
	r.await("the demo runs", func() bool { return strings.Contains(printed.String(), "Ctrl-C") || len(code) > 0 })
	trace := regexp.MustCompile(`apogee (trace \S+) --server (\S+)`).FindStringSubmatch(printed.String())
	if trace == nil {
		t.Fatal(&printed)
	}
	r.server = trace[2]
	r.await("the order is traced", func() bool { return r.start(nil, strings.Fields(trace[1])...).wait() == 0 })
	running, _ := os.ReadDir(temporary)

	interrupt()
	exit := <-code
	if left, _ := os.ReadDir(temporary); exit != 0 || len(running) != 1 || len(left) != 0 {
		t.Fatalf("exit code %d, with %v while it ran and %v afterwards:\n%s", exit, running, left, &printed)
	}
}
