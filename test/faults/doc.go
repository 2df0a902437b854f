// Package faults harms the real binary from outside: with signals, resource
// limits and clients that misbehave. A kill keeps the page cache, so syncs are
// left to the simulation in internal/sim, whose client and checker it shares.
package faults
