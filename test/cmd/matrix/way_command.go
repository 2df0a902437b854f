//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/harness"
)

// Stand-ins for the arguments of a command.
const topicMark, keyMark, bodyMark = "TOPIC", "KEY", "BODY"

var commandWay = &way{
	id: "cli", name: "Command line", peer: rocketMQ, peerName: "mqadmin", byHand: true,
	ours: trials{
		sendSync:    commandSends("send TOPIC BODY"),
		sendAsync:   commandSends("send TOPIC"),
		sendTimed:   commandSends("send TOPIC BODY --delay " + delay.String()),
		readOrdered: commandReads("consume TOPIC --until-end --json", `"topic":"`),
		readByTag:   commandReads("consume TOPIC --until-end --json --tag "+bench.MatchingTag, `"topic":"`),
		lookup:      commandFinds("message find TOPIC KEY --json", `"topic":"`),
		trace:       commandFinds("trace KEY", "stored: topic "),
	},
	theirs: trials{
		sendSync:    commandSends("sendMessage -t TOPIC -p BODY"),
		readOrdered: commandReads("printMsg -t TOPIC", "MSGID: "),
		readByTag:   commandReads("printMsg -t TOPIC -s "+bench.MatchingTag, "MSGID: "),
		lookup:      commandFinds("queryMsgByKey -t TOPIC -k KEY", "\n7F000001"),
		trace:       commandFinds("queryMsgTraceById -i KEY", "\nPub "),
	},
}

var textBody = strings.Repeat("x", kibibyte)

// commandSends pipes a backlog's worth of lines into a command that is given no body.
func commandSends(line string) trial {
	return counted(func(ctx context.Context, t turn, topic *bench.Topic) (bench.Result, error) {
		count, input := 1, ""
		if !strings.Contains(line, bodyMark) {
			count = int(t.filling().Messages)
			input = strings.Repeat(textBody+"\n", count)
		}
		return t.byHand(ctx, count, func(ctx context.Context) error {
			_, err := t.command(ctx, strings.NewReplacer(topicMark, topic.Name(), bodyMark, textBody).Replace(line), input)
			return err
		})
	})
}

// commandReads counts the messages that are printed by a sign that each has.
func commandReads(line, sign string) trial {
	read := onBacklog(func(ctx context.Context, t turn, b backlog) (bench.Result, error) {
		return t.byHand(ctx, 1, func(ctx context.Context) error {
			return t.commandPrints(ctx, strings.ReplaceAll(line, topicMark, b.topic.Name()), sign, b.wanted)
		})
	})
	return func(ctx context.Context, t turn) (bench.Result, error) {
		t.duration /= 4 // For a smaller backlog, since mqadmin is slow to print.
		return read(ctx, t)
	}
}

func commandFinds(line, sign string) trial {
	return onSought(func(ctx context.Context, t turn, topic, key string) error {
		return t.commandPrints(ctx, strings.NewReplacer(topicMark, topic, keyMark, key).Replace(line), sign, 1)
	})
}

func (t turn) commandPrints(ctx context.Context, line, sign string, times int64) error {
	printed, err := t.command(ctx, line, "")
	if count := bytes.Count(printed, []byte(sign)); err == nil && int64(count) != times {
		err = fmt.Errorf("%s printed %d messages in place of %d: %.300q", line, count, times, printed)
	}
	return err
}

func mqadminClasspath(ctx context.Context) (string, error) {
	return harness.Classpath(ctx, "org.apache.rocketmq:rocketmq-tools:"+harness.RocketMQVersion)
}

// command runs the broker's own tool, on the load's core.
func (t turn) command(ctx context.Context, line, input string) ([]byte, error) {
	args := strings.Fields(line)
	tool := "java"
	var err error
	if t.system == apogee {
		tool, err = harness.Binary()
	} else {
		var classpath string
		classpath, err = mqadminClasspath(ctx)
		args = slices.Concat(harness.QuickJVM, []string{
			"-Duser.home=" + t.Dir(), "-Djava.io.tmpdir=" + t.Dir(), "-Drocketmq.home.dir=" + t.Dir(), "-cp", classpath, "org.apache.rocketmq.tools.command.MQAdminStartup",
		}, args, []string{"-n", t.NameServer})
	}
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Env, cmd.Stdin = append(cmd.Environ(), "NAMESRV_ADDR="+t.NameServer, "APOGEE_SERVER="+t.HTTP), strings.NewReader(input)
	printed, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%.80s: %w: %.300s", line, err, printed)
	}
	return printed, err
}
