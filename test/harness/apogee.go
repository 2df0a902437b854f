package harness

import (
	"context"
	"encoding/json"
	"net"
	"slices"
)

// ApogeeConfig says how to run "apogee serve".
type ApogeeConfig struct {
	DataDir      string
	Flags        []string // Further flags of serve.
	Prefix       []string // A command to run it under, such as taskset or prlimit.
	DefaultPorts bool     // Give no port flags, where otherwise the system picks free ports.
}

// Apogee is a running broker. Its addresses are host:port.
type Apogee struct {
	*Process // The current run; Restart replaces it.

	Config     ApogeeConfig // Flags and Prefix may be changed before Restart.
	NameServer string
	Broker     string
	GRPC       string
	Kafka      string
	HTTP       string
	Peer       string
}

// StartApogee starts a broker and waits until it is ready or ctx ends.
func StartApogee(ctx context.Context, config ApogeeConfig) (*Apogee, error) {
	a := &Apogee{Config: config}
	if err := a.start(ctx); err != nil {
		return nil, err
	}
	return a, nil
}

// Restart runs the broker again on the same ports and directory, and waits
// until it is ready. It kills the current run, so Terminate first for a clean stop.
func (a *Apogee) Restart(ctx context.Context) error {
	a.Kill()
	return a.start(ctx)
}

func (a *Apogee) start(ctx context.Context) error {
	path, err := Binary()
	if err != nil {
		return err
	}
	serve := []string{path, "serve", "--data-dir", a.Config.DataDir, "--log-format", "json"}
	process, err := startProcess("apogee", slices.Concat(a.Config.Prefix, serve, a.portFlags(), a.Config.Flags))
	if err != nil {
		return err
	}
	a.Process = process
	if err := a.WaitForLine(ctx, a.adoptReadyLine); err != nil {
		a.Kill()
		return err
	}
	return nil
}

func (a *Apogee) portFlags() []string {
	if a.Config.DefaultPorts {
		return nil
	}
	return []string{
		"--nameserver-port", portOrZero(a.NameServer),
		"--broker-port", portOrZero(a.Broker),
		"--grpc-port", portOrZero(a.GRPC),
		"--kafka-port", portOrZero(a.Kafka),
		"--http-port", portOrZero(a.HTTP),
		"--peer-port", portOrZero(a.Peer),
	}
}

func (a *Apogee) adoptReadyLine(line string) bool {
	var record struct {
		Msg        string `json:"msg"`
		NameServer string `json:"nameserver"`
		Broker     string `json:"broker"`
		GRPC       string `json:"grpc"`
		Kafka      string `json:"kafka"`
		HTTP       string `json:"http"`
		Peer       string `json:"peer"`
	}
	if json.Unmarshal([]byte(line), &record) != nil || record.Msg != "ready" {
		return false
	}
	a.NameServer, a.Broker, a.HTTP, a.Peer = record.NameServer, record.Broker, record.HTTP, record.Peer
	a.GRPC, a.Kafka = record.GRPC, record.Kafka
	return true
}

func portOrZero(addr string) string {
	_, port, err := net.SplitHostPort(addr)
	if err != nil {
		return "0"
	}
	return port
}
