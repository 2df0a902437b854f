package main

import (
	"bufio"
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/apogeemq/apogee/test/harness"
)

//go:embed Member.java
var javaMember []byte

// program returns the command line of a member.
type program func(nameServer, name string, work time.Duration) []string

func goProgram(client string) (program, error) {
	self, err := os.Executable()
	return func(nameServer, name string, work time.Duration) []string {
		return []string{self, "member", client, nameServer, name, work.String()}
	}, err
}

func javaProgram(ctx context.Context, dir string) (program, error) {
	classpath, err := harness.Classpath(ctx, "org.apache.rocketmq:rocketmq-client:"+harness.RocketMQVersion)
	if err != nil {
		return nil, err
	}
	source := filepath.Join(dir, "Member.java")
	if err := os.WriteFile(source, javaMember, 0o600); err != nil {
		return nil, err
	}
	output, err := exec.CommandContext(ctx, "javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classpath, source).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("compile %s: %w\n%s", source, err, output)
	}
	return func(nameServer, name string, work time.Duration) []string {
		return []string{
			"java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Duser.home=" + dir,
			"-cp", dir + string(filepath.ListSeparator) + classpath,
			"Member", nameServer, name, strconv.FormatInt(work.Nanoseconds(), 10),
		}
	}, nil
}

// fleet is the running members of one group, oldest first.
type fleet struct {
	argv    []string
	tally   *tally
	members []*process
}

type process struct {
	input  io.Closer
	exited chan struct{}
	err    error // Set before exited is closed.
}

// add starts a member, which is killed when ctx ends, and waits until it is ready.
func (f *fleet) add(ctx context.Context) error {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, f.argv[0], f.argv[1:]...)
	cmd.Stderr = &complaints
	harness.DieWithParent(cmd)
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p, ready := &process{input: input, exited: make(chan struct{})}, make(chan struct{})
	f.members = append(f.members, p)
	go func() {
		defer close(p.exited)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if lines.Text() == readyLine {
				close(ready)
			} else if n, err := strconv.Atoi(lines.Text()); err == nil {
				f.tally.handled(n)
			}
		}
		if err := cmd.Wait(); err != nil {
			p.err = fmt.Errorf("a member failed: %w\n%s", err, &complaints)
		}
	}()
	select {
	case <-ready:
		return nil
	case <-p.exited:
		return fmt.Errorf("before it was ready: %w", p.err)
	}
}

// stopOldest shuts a member down in good order.
func (f *fleet) stopOldest() error {
	p := f.members[0]
	f.members = f.members[1:]
	p.input.Close()
	<-p.exited
	return p.err
}

// wait returns once all members have exited.
func (f *fleet) wait() {
	for _, p := range f.members {
		<-p.exited
	}
}
