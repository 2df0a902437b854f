//go:build linux && (containers || release)

package install

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/harness"
)

// container runs programs as an ordinary user, in a root of their own and with no variables but its own.
type container struct {
	*testing.T
	root, uid string
	// env has NAME=VALUE, and a later one wins.
	env     []string
	command []string
	process *harness.Process
}

func (c *container) confined(argv []string) []string {
	unshare, err := exec.LookPath("unshare")
	require.NoError(c, err)
	require.NotContains(c, []string{"", "0"}, c.uid)
	return slices.Concat([]string{"env", "-i"}, c.env, []string{unshare, "--map-user=" + c.uid, "--map-group=" + c.uid, "--root=" + c.root, "--wd=/"}, argv)
}

func (c *container) exec(argv ...string) (string, error) { return run(c.T, c.confined(argv)...) }

func (c *container) mustExec(argv ...string) string {
	c.Helper()
	return mustRun(c.T, c.confined(argv)...)
}

func (c *container) start() { c.process = start(c.T, c.confined(c.command)...) }

// stop wants a clean exit at SIGTERM.
func (c *container) stop() {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	require.NoError(c, c.process.Terminate(ctx))
}

// await repeats a probe until it succeeds, unless the container ends.
func (c *container) await(probe func() error) {
	c.Helper()
	eventually(c.T, func() error {
		select {
		case <-c.process.Exited():
			c.Fatal("the container has ended")
		default:
		}
		return probe()
	})
}

func (c *container) awaitCommand(argv ...string) (stdout string) {
	c.Helper()
	c.await(func() (err error) {
		stdout, err = c.exec(argv...)
		return err
	})
	return stdout
}

// found runs the manual's two commands for a new group, and returns the output of the
// second. Like a user, it repeats one that fails, as on a loaded machine it may.
func (c *container) found(commands [][]string) (credentials string) {
	c.Helper()
	require.Len(c, commands, 2)
	c.await(func() error {
		_, err := c.exec(commands[0]...)
		if _, unsettled := c.exec("apogee", "cluster", "status"); unsettled != nil {
			return fmt.Errorf("%w\n%w", err, unsettled)
		}
		return nil
	})
	return c.awaitCommand(commands[1]...)
}
