// Seeds runs the simulation of a replicated group so that a seed fixes everything,
// even how goroutines interleave. Each seed gets a process of its own, built
// against a runtime that leaves nothing to chance.
//
//	go run ./internal/sim/cmd/seeds -seeds 300
//	go run ./internal/sim/cmd/seeds -seed 7
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

const (
	simulation = "github.com/apogeemq/apogee/internal/sim/group"
	// Every so many seeds one runs twice, and must do exactly the same.
	replayEvery = 25
)

var (
	firstSeed = flag.Int("seed", 1, "the first seed")
	seedCount = flag.Int("seeds", 1, "how many seeds to run; a failure's whole story is printed only for 1")
	parallel  = flag.Int("parallel", runtime.NumCPU(), "how many run at once")

	countLine       = regexp.MustCompile(`(?m)^count (\d+) (.*)$`)
	fingerprintLine = regexp.MustCompile(`fingerprint \w+`)
	storyLine       = regexp.MustCompile(`(?m)^\s*(time=|count |=== |--- |FAIL).*\n`)
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "seeds:", err)
		os.Exit(1)
	}
}

func run() error {
	dir, err := os.MkdirTemp("", "seeds")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary, err := build(dir)
	if err != nil {
		return err
	}

	var mu sync.Mutex
	var running errgroup.Group
	running.SetLimit(*parallel)
	totals, failed := map[string]int{}, 0
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		running.Go(func() error {
			output, err := runSeed(binary, seed)
			mu.Lock()
			defer mu.Unlock()
			for _, match := range countLine.FindAllStringSubmatch(output, -1) {
				n, _ := strconv.Atoi(match[1])
				totals[match[2]] += n
			}
			if err != nil {
				if failed++; *seedCount > 1 {
					output = storyLine.ReplaceAllString(output, "")
					output = output[:min(len(output), 1000)]
				}
				fmt.Printf("seed %d: %v; replay it with -seed %[1]d\n%[3]s\n", seed, err, output)
			}
			return nil
		})
	}
	_ = running.Wait()
	for _, what := range slices.Sorted(maps.Keys(totals)) {
		fmt.Printf("%10d %s\n", totals[what], what)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d seeds failed", failed, *seedCount)
	}
	fmt.Printf("%10d seeds passed\n", *seedCount)
	return nil
}

func build(dir string) (binary string, err error) {
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return "", err
	}
	overlay, err := writeOverlay(strings.TrimSpace(string(goRoot)), dir)
	if err != nil {
		return "", err
	}
	binary = filepath.Join(dir, "group.test")
	compile := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", binary, simulation)
	compile.Env, compile.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return binary, compile.Run()
}

func runSeed(binary string, seed int) (string, error) {
	once := func() (string, error) {
		test := exec.Command(binary, "-test.run=^TestRandomFaults$", "-test.timeout=5m", "-test.v", "-seeds=1", fmt.Sprint("-seed=", seed))
		test.Env = exactEnvironment
		output, err := test.CombinedOutput()
		return string(output), err
	}
	output, err := once()
	if err != nil || seed%replayEvery != 0 {
		return output, err
	}
	again, err := once()
	if first := fingerprintLine.FindString(output); err == nil && (first == "" || first != fingerprintLine.FindString(again)) {
		err = errors.New("a second run went otherwise, so something is still left to chance")
	}
	return again, err
}
