package cli_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/cli"
	"github.com/apogeemq/apogee/internal/server"
)

func TestEphemeralBrokerServesATestAndLeavesNothing(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("TMP", temp)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	printed, stdout := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		exit <- cli.Run(ctx, []string{"serve", "--ephemeral"}, nil, stdout, io.Discard)
		stdout.Close()
	}()
	var at struct{ Nameserver, Broker, HTTP string }
	if err := json.NewDecoder(printed).Decode(&at); err != nil || strings.HasSuffix(at.Nameserver, ":9876") || at.Broker == "" {
		t.Fatalf("it printed %+v, %v", at, err)
	}

	c, err := client.New(at.Nameserver)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if _, err := c.Send(ctx, client.Message{Topic: "orders", Body: []byte("tomorrow"), Delay: 24 * time.Hour}); err != nil {
		t.Fatal(err)
	}
	for _, by := range []string{"", "soon", "-1s", "2000000h"} {
		advanceClock(t, at.HTTP, by, http.StatusBadRequest)
	}
	if ahead := time.Until(advanceClock(t, at.HTTP, "1d", http.StatusOK)); ahead.Round(time.Hour) != 24*time.Hour {
		t.Fatalf("the clock is %v ahead", ahead)
	}
	reader, err := c.NewReader(ctx, client.ReaderConfig{Subscriptions: []client.Subscription{{Topic: "orders"}}, Start: client.FromStart(), StopAtEnd: true})
	if err != nil {
		t.Fatal(err)
	}
	if m, err := reader.Read(ctx); err != nil || string(m.Body) != "tomorrow" {
		t.Fatalf("read %v, %v", m, err)
	}
	reader.Close()

	stop()
	if rest, _ := io.ReadAll(printed); len(rest) > 0 || <-exit != 0 {
		t.Fatalf("it failed, or printed more: %s", rest)
	}
	if left, err := os.ReadDir(temp); len(left) > 0 || err != nil {
		t.Fatalf("it left %v, %v", left, err)
	}
}

func TestEphemeralBrokerTakesNoDataDirectoryAndNoGroup(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	own := apogeetest.Start(t).Addr()
	for flag, value := range map[string]string{"--data-dir": t.TempDir(), "--peers": own, "--master": own} {
		var stderr strings.Builder
		code := cli.Run(ctx, []string{"serve", "--ephemeral", flag, value}, nil, io.Discard, &stderr)
		if said := stderr.String(); code == 0 || !strings.Contains(said, flag) || !strings.Contains(said, "ephemeral") {
			t.Errorf("with %s it said %q", flag, said)
		}
	}
}

func TestOrdinaryBrokersClockCannotBeMoved(t *testing.T) {
	config := server.EphemeralConfig()
	config.DataDir, config.DiskReserve = t.TempDir(), 1<<20
	s, err := server.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	advanceClock(t, s.Addresses().HTTP.String(), "1h", http.StatusNotFound)
}

func advanceClock(t *testing.T, address, by string, status int) time.Time {
	t.Helper()
	response, err := http.Post("http://"+address+"/api/v1/clock/advance?by="+by, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != status {
		t.Fatalf("advancing by %q got status %d, want %d", by, response.StatusCode, status)
	}
	var clock struct{ Now time.Time }
	_ = json.NewDecoder(response.Body).Decode(&clock) // A refusal has no time.
	return clock.Now
}
