package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
)

// healthCommand is the probe of an image that has neither a shell nor curl.
type healthCommand struct {
	addressFlag
	Live bool `help:"Ask only whether it runs, as it does while it recovers or waits for its group."`
}

// Run ignores the TLS settings, which in a container are the server's own. Health checks answer in every mode.
func (c *healthCommand) Run(ctx context.Context, out *streams) error {
	const maxAnswer = 200
	url := "http://" + c.Server.hostPort + "/readyz"
	if c.Live {
		url = "http://" + c.Server.hostPort + "/healthz"
	}
	if c.Server.secure {
		return fmt.Errorf("health checks need no TLS; give --server %s", c.Server.hostPort)
	}
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	// Unlike the default client, this takes no proxy from the environment and follows no redirect.
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("no broker answers at %s: %w; check --server", c.Server.hostPort, err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		answer, _ := io.ReadAll(io.LimitReader(reply.Body, maxAnswer)) // The status is the verdict.
		return fmt.Errorf("%s answers %s: %s", url, reply.Status, bytes.TrimSpace(answer))
	}
	return printLine(out.stdout, "ok")
}
