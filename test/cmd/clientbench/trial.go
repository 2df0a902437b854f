package main

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"runtime"
	"time"

	"github.com/prometheus/procfs"
)

// trial is one run of a workload by one client.
type trial struct {
	nameServer string
	serverPID  int    // Zero if the server is not ours.
	name       string // New for each trial: its topic, group and instance.
	body       []byte
	count      int
	result     result
}

// result is per message. All but serverCPU counts this process alone.
type result struct{ rate, allocs, bytes, cpu, serverCPU float64 }

func newTrial(nameServer string, size, count int) *trial {
	// Records like an application's, which zlib shrinks to about a quarter.
	var body []byte
	for random := mathrand.New(mathrand.NewPCG(1, 1)); len(body) < size; {
		body = fmt.Appendf(body, `{"order":%d,"sku":"%x","quantity":%d,"state":"paid"},`, random.Uint32(), random.Uint32(), random.IntN(100))
	}
	return &trial{nameServer: nameServer, name: "bench-" + rand.Text(), body: body[:size], count: count}
}

// measure records what work, which handles t.count messages, costs.
func (t *trial) measure(work func() error) error {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	cpuBefore, serverBefore, err := t.cpuSeconds()
	if err != nil {
		return err
	}
	start := time.Now()
	if err := work(); err != nil {
		return err
	}
	took, count := time.Since(start), float64(t.count)
	cpuAfter, serverAfter, err := t.cpuSeconds()
	runtime.ReadMemStats(&after)
	t.result = result{
		rate: count / took.Seconds(), cpu: (cpuAfter - cpuBefore) * 1e6 / count, serverCPU: (serverAfter - serverBefore) * 1e6 / count,
		allocs: float64(after.Mallocs-before.Mallocs) / count, bytes: float64(after.TotalAlloc-before.TotalAlloc) / count,
	}
	return err
}

func (t *trial) cpuSeconds() (own, server float64, err error) {
	if own, err = cpuSeconds(os.Getpid()); err == nil && t.serverPID != 0 {
		server, err = cpuSeconds(t.serverPID)
	}
	return own, server, err
}

func cpuSeconds(pid int) (float64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	stat, err := process.Stat()
	return stat.CPUTime(), err
}
