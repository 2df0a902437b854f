// Repeats counts the messages that a consumer group handles twice, or never,
// while it is scaled out and then restarted one member at a time, under load.
// It needs Java and Maven for Apache RocketMQ and for its Java client.
//
//	go -C test run ./cmd/repeats
//	go -C test run ./cmd/repeats --brokers apogee --clients go,ours
//
// Each member is a process with its client's default settings. The command fails
// if a message is lost on Apogee, or if our own client repeats or loses one.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/alecthomas/kong"

	"github.com/apogeemq/apogee/test/harness"
)

const (
	apogee    = "apogee"
	stockGo   = "go"
	stockJava = "java"
	ours      = "ours"
)

type count struct {
	Brokers []string `enum:"apogee,rocketmq" default:"apogee,rocketmq" help:"Of: ${enum}."`
	Clients []string `enum:"go,java,ours" default:"go,java,ours" help:"Of: ${enum}."`

	Rate    int           `default:"2000" help:"Messages sent each second."`
	Work    time.Duration `default:"10ms" help:"How long a handler takes."`
	Queues  int           `default:"16" help:"Queues of the topic."`
	Members int           `default:"4" help:"Size to which the group grows from two members."`
	Pause   time.Duration `default:"2s" help:"Time between two changes of the group."`
}

// Validate is called by kong.
func (c *count) Validate() error {
	if c.Rate < 1 || c.Queues < 1 || c.Members < firstMembers || c.Pause <= 0 {
		return errors.New("--rate, --queues and --pause must be above 0, and --members 2 or more")
	}
	return nil
}

func main() {
	var commands struct {
		Count  count  `cmd:"" default:"withargs" help:"Count repeats and losses."`
		Member member `cmd:"" hidden:""`
	}
	harness.Main(&commands, kong.Name("repeats"))
}

func (c *count) Run(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "repeats")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	programs := map[string]program{}
	for _, client := range c.Clients {
		if client == stockJava {
			programs[client], err = javaProgram(ctx, dir)
		} else {
			programs[client], err = goProgram(client)
		}
		if err != nil {
			return err
		}
	}
	fmt.Println("| Broker | Client | Sent | Repeats in the scale-out | Repeats in the rolling restart | Lost |\n|---|---|---|---|---|---|")
	for _, name := range c.Brokers {
		err = errors.Join(err, c.countOn(ctx, name, filepath.Join(dir, name), programs))
	}
	return err
}

func (c *count) countOn(ctx context.Context, name, dir string, programs map[string]program) (broken error) {
	b, err := startBroker(ctx, name, dir)
	if err != nil {
		return err
	}
	defer b.kill()
	for _, client := range c.Clients {
		r, err := c.play(ctx, b, "repeats-"+client, programs[client])
		if err != nil {
			return errors.Join(broken, fmt.Errorf("%s on %s: %w", client, name, err))
		}
		fmt.Printf("| %s | %s | %d | %d | %d | %d |\n", name, client, r.sent, r.scaleOut, r.restart, r.lost)
		if name == apogee && r.lost > 0 || client == ours && r.lost+r.scaleOut+r.restart > 0 {
			broken = errors.Join(broken, fmt.Errorf("%s on %s lost %d messages and repeated %d", client, name, r.lost, r.scaleOut+r.restart))
		}
	}
	return broken
}

type broker struct {
	nameServer, address string
	kill                func()
}

func startBroker(ctx context.Context, name, dir string) (broker, error) {
	if name == apogee {
		a, err := harness.StartApogee(ctx, harness.ApogeeConfig{DataDir: dir})
		if err != nil {
			return broker{}, err
		}
		return broker{a.NameServer, a.Broker, a.Kill}, nil
	}
	r, err := harness.StartRocketMQ(ctx, harness.RocketMQConfig{Dir: dir, Heap: "512m", JVMFlags: []string{"-XX:TieredStopAtLevel=1"}})
	if err != nil {
		return broker{}, err
	}
	return broker{r.NameServer, r.Broker, r.Kill}, nil
}
