// Profile renews the CPU profile by which the Go compiler optimises the broker.
//
//	go -C test run ./cmd/profile ../cmd/apogee/default.pgo
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/google/pprof/profile"
	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/test/harness"
)

// window is how long each workload is profiled.
const window = 3 * time.Second

type options struct {
	File string `arg:"" help:"Where to write the profile."`
}

func main() { harness.Main(new(options)) }

// Run profiles each workload on a broker of its own, and merges the profiles.
func (o *options) Run(ctx context.Context) error {
	var profiles []*profile.Profile
	for _, w := range workloads {
		p, err := w.profile(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		log.Printf("%s: %d stacks", w.name, len(p.Sample))
		profiles = append(profiles, withoutPaths(p))
	}
	merged, err := profile.Merge(profiles)
	if err != nil {
		return err
	}
	var encoded bytes.Buffer
	if err := merged.Write(&encoded); err != nil {
		return err
	}
	return os.WriteFile(o.File, encoded.Bytes(), 0o644)
}

// withoutPaths leaves this machine out. The compiler goes by the names of functions.
func withoutPaths(p *profile.Profile) *profile.Profile {
	for _, mapping := range p.Mapping {
		mapping.File = ""
	}
	for _, function := range p.Function {
		function.Filename = ""
	}
	return p
}

func (w workload) profile(ctx context.Context) (p *profile.Profile, err error) {
	dir, err := os.MkdirTemp("", "apogee-profile")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	broker, err := harness.StartApogee(ctx, harness.ApogeeConfig{DataDir: dir, Flags: []string{"--profile"}})
	if err != nil {
		return nil, err
	}
	defer broker.Kill()

	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return w.run(ctx, broker) })
	both.Go(func() (err error) {
		p, err = fetchProfile(ctx, broker.HTTP)
		return err
	})
	err = both.Wait()
	return p, err
}

func fetchProfile(ctx context.Context, address string) (*profile.Profile, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%.0f", address, window.Seconds()), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return profile.Parse(response.Body)
}
