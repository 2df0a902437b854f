// Package sim runs the real server on a fake disk, network and clock, harms it,
// and checks what its clients saw. Its tests are the simulation; the packages
// below it are the parts, which other tests use too.
//
// A seed fixes the requests and the faults, but not how goroutines interleave.
// To replay a failure, or to run many seeds:
//
//	go test ./internal/sim -run TestName -seed 7 -count 20
//	go test ./internal/sim -seeds 100 -timeout 0 -v
package sim
