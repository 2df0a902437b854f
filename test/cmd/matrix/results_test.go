//go:build linux

package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func cellNamed(t *testing.T, name string) cell {
	t.Helper()
	cells := selectCells(regexp.MustCompile("^" + name + "$"))
	if len(cells) != 1 {
		t.Fatalf("%d cells are named %s", len(cells), name)
	}
	return cells[0]
}

func TestTheSummaryPutsTheWorstFirst(t *testing.T) {
	r := results{}
	for name, figure := range map[string]float64{
		"sync/remoting/apogee": 900, "sync/remoting/rocketmq": 100, "sync/nats/nats": 300, // Good against both.
		"sync/grpc/apogee": 450, "sync/grpc/rocketmq": 50, // Good only against the same interface.
		"sync/cli/apogee": 2, "sync/cli/rocketmq": 1, // Times, where less is better.
		"sync/console/apogee": 1, // No peer.
		"sync/kafka/apogee":   0, // Failed.
	} {
		r[cellNamed(t, name)] = outcome{figure: figure}
	}
	var got []string
	for _, row := range r.summary().Rows {
		got = append(got, row[1]+" "+row[len(row)-1])
	}
	if want := []string{"Kafka –", "Command line **0.5×**", "gRPC **1.5×**"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if err := r.failures(); err == nil || !strings.HasSuffix(err.Error(), ": sync/kafka/apogee") {
		t.Errorf("the failures are %v", err)
	}
}
