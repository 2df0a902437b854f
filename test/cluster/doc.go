// Package cluster tests broker groups of real processes, which it kills, freezes,
// cuts apart and restarts. It needs Linux, for the addresses 127.0.0.2 and 127.0.0.3.
package cluster
